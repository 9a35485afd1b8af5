# A user's project that asks for link-time optimisation, forgets to instrument a library, and uses a sanitizer.
cmake_minimum_required(VERSION 3.21)
project(simulated_project CXX)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
set(MEMTRAFFIC_INSTALL ON)
add_subdirectory(../../.. memtraffic)

add_library(memtraffic_once STATIC ../../../src/memtraffic.cpp)
target_link_libraries(memtraffic_once PUBLIC memtraffic::memtraffic)
target_compile_definitions(memtraffic_once PUBLIC MEMTRAFFIC_COMPILED)
set_target_properties(memtraffic_once PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)

add_library(forgotten STATIC ../sum.cpp)
target_compile_definitions(forgotten PRIVATE SUM=forgotten_sum)
set_target_properties(forgotten PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)

add_executable(probe probe.cpp)
target_compile_options(probe PRIVATE -O2)
target_link_libraries(probe PRIVATE memtraffic::simulate memtraffic_once forgotten ${CMAKE_DL_LIBS})

add_executable(sanitized probe.cpp)
target_compile_options(sanitized PRIVATE -fsanitize=address)
target_link_options(sanitized PRIVATE -fsanitize=address)
target_link_libraries(sanitized PRIVATE memtraffic::simulate memtraffic_once ${CMAKE_DL_LIBS})

add_subdirectory(../../../bench/simulation kernels)
target_link_libraries(kernels_simulated PRIVATE memtraffic_once)

# Compiled but not run, as few machines have all of AVX-512.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    add_library(avx512 OBJECT avx512.cpp)
    target_compile_options(avx512 PRIVATE -march=icelake-server -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror)
    target_link_libraries(avx512 PRIVATE memtraffic::simulate)
endif()
