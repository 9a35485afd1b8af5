# Defines memtraffic::simulate: the headers, with the target's C, C++ and Fortran code instrumented.
# Needs CMake 3.21, memtraffic::memtraffic, memtraffic_include_dir and memtraffic_source_dir.
if(TARGET memtraffic::simulate OR CMAKE_VERSION VERSION_LESS 3.21)
    return()
endif()

cmake_policy(PUSH)
cmake_policy(VERSION 3.21...3.25)
include("${CMAKE_CURRENT_LIST_DIR}/simulate-flags.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/simulate-check.cmake")

function(memtraffic_instrument interface)
    # Optimised in every configuration, since each load and store of the program runs through it.
    add_library(memtraffic_model OBJECT EXCLUDE_FROM_ALL "${memtraffic_source_dir}/simulate.cpp")
    target_include_directories(memtraffic_model PRIVATE "${memtraffic_include_dir}")
    target_compile_features(memtraffic_model PRIVATE cxx_std_17)
    target_compile_options(memtraffic_model PRIVATE -O2 -falign-functions=64 -fno-exceptions -fno-lto -fno-sanitize=all)
    set_target_properties(memtraffic_model PROPERTIES POSITION_INDEPENDENT_CODE ON INTERPROCEDURAL_OPTIMIZATION OFF)

    # simulate-check.cmake sets both properties on the targets that need them.
    set(allowed "$<NOT:$<BOOL:$<TARGET_PROPERTY:MEMTRAFFIC_SANITIZED>>>")
    set(extra "$<TARGET_PROPERTY:MEMTRAFFIC_CLANG_OPTIONS>")

    memtraffic_simulate_flags("${memtraffic_include_dir}")
    set(gcc "$<OR:$<COMPILE_LANG_AND_ID:C,GNU>,$<COMPILE_LANG_AND_ID:CXX,GNU>>")
    set(clang "$<OR:$<COMPILE_LANG_AND_ID:C,Clang>,$<COMPILE_LANG_AND_ID:CXX,Clang>>")
    set(fortran "$<COMPILE_LANG_AND_ID:Fortran,GNU>")
    list(APPEND memtraffic_clang_flags "${extra}")
    foreach(compiler gcc clang fortran)
        foreach(flag IN LISTS memtraffic_${compiler}_flags)
            target_compile_options(${interface} INTERFACE "$<$<AND:${allowed},${${compiler}}>:${flag}>")
        endforeach()
    endforeach()

    # As an object file, not a target, so that a C or Fortran project needs no C++ linker. The flags are link items
    # because those reach a program through a static library's private dependencies.
    foreach(item "$<TARGET_OBJECTS:memtraffic_model>" ${memtraffic_link_flags})
        target_link_libraries(${interface} INTERFACE "$<${allowed}:${item}>")
    endforeach()
    add_dependencies(${interface} memtraffic_model)
endfunction()

# Imported, so that a project can export its own targets that link it.
add_library(memtraffic::simulate INTERFACE IMPORTED GLOBAL)
target_link_libraries(memtraffic::simulate INTERFACE memtraffic::memtraffic)
target_compile_definitions(memtraffic::simulate INTERFACE MEMTRAFFIC_SIMULATE MEMTRAFFIC_SIMULATE_LINKED)

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    if(NOT CMAKE_CXX_COMPILER_LOADED)
        enable_language(CXX)
    endif()
    memtraffic_instrument(memtraffic::simulate)
endif()
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL memtraffic_check_simulated_targets)
cmake_policy(POP)
