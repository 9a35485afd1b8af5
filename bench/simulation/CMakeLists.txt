# A project of its own, which bench/run builds with each compiler.
cmake_minimum_required(VERSION 3.21)
project(simulation_benchmark CXX)
if(NOT TARGET memtraffic::simulate)
    add_subdirectory(../.. memtraffic)
endif()

# The same kernels twice: as they are, for Callgrind, and instrumented. Valgrind runs no AVX-512, is slow at fused
# multiply-adds, and before 3.20 cannot read Clang's DWARF 5.
add_executable(kernels_plain kernels.cpp)
add_executable(kernels_simulated kernels.cpp)
target_link_libraries(kernels_simulated PRIVATE memtraffic::simulate)
foreach(target kernels_plain kernels_simulated)
    target_compile_features(${target} PRIVATE cxx_std_17)
    target_compile_options(${target} PRIVATE -O3 -g0 -ffp-contract=off)
    if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
        target_compile_options(${target} PRIVATE -march=native -mno-avx512f)
    endif()
endforeach()
