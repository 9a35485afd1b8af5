# A project that enables only LANGUAGE, C or Fortran, and whose code never includes memtraffic.
cmake_minimum_required(VERSION 3.21)
project(simulated_plugin ${LANGUAGE})
if(INSTALLED)
    find_package(memtraffic REQUIRED)
else()
    add_subdirectory(../../.. memtraffic)
endif()

add_library(scale MODULE $<IF:$<STREQUAL:${LANGUAGE},C>,scale.c,scale.f90>)
target_link_libraries(scale PRIVATE memtraffic::simulate)
