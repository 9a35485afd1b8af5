# Defines memtraffic::c, ::likwid, ::fortran and ::fortran_mpi. Their C++ is built here, once, and linked as a plain
# file: the project that uses it may have enabled only C or Fortran, and may instrument its own code.
function(memtraffic_add_library name)
    list(TRANSFORM ARGN PREPEND "${memtraffic_source_dir}/")
    add_library(${name} STATIC EXCLUDE_FROM_ALL ${ARGN})
    set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON INTERPROCEDURAL_OPTIMIZATION OFF
        MEMTRAFFIC_UNINSTRUMENTED ON)
endfunction()

if(NOT CMAKE_CXX_COMPILER_LOADED)
    enable_language(CXX)
endif()
if(NOT TARGET memtraffic_c)
    memtraffic_add_library(memtraffic_c c.cpp likwid.cpp)
    target_link_libraries(memtraffic_c PRIVATE memtraffic::memtraffic)
endif()
set(memtraffic_cxx_runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER memtraffic_cxx_runtime INCLUDE REGEX "c\\+\\+|^m$")
memtraffic_add_target(c)
target_link_libraries(memtraffic::c INTERFACE "$<TARGET_FILE:memtraffic_c>" ${memtraffic_cxx_runtime})
add_dependencies(memtraffic::c memtraffic_c)
unset(memtraffic_cxx_runtime)

memtraffic_add_target(likwid)
target_link_libraries(memtraffic::likwid INTERFACE memtraffic::c)
target_include_directories(memtraffic::likwid INTERFACE "${memtraffic_include_dir}/memtraffic/likwid")
target_compile_definitions(memtraffic::likwid INTERFACE LIKWID_PERFMON)

if(CMAKE_Fortran_COMPILER_LOADED)
    if(NOT TARGET memtraffic_fortran)
        memtraffic_add_library(memtraffic_fortran memtraffic.f90)
        file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/memtraffic_modules")
        set_target_properties(memtraffic_fortran PROPERTIES
            Fortran_MODULE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/memtraffic_modules")
        target_include_directories(memtraffic_fortran INTERFACE "${CMAKE_CURRENT_BINARY_DIR}/memtraffic_modules")
    endif()
    memtraffic_add_target(fortran)
    target_link_libraries(memtraffic::fortran INTERFACE memtraffic_fortran)
else()
    # The project may enable Fortran later. Each target then compiles the module itself.
    memtraffic_add_target(fortran memtraffic.f90)
endif()
target_link_libraries(memtraffic::fortran INTERFACE memtraffic::c)

memtraffic_add_target(fortran_mpi memtraffic_mpi.f90)
target_link_libraries(memtraffic::fortran_mpi INTERFACE memtraffic::fortran)
