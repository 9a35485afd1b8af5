# For an installed memtraffic: cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX -DCMAKE_BUILD_TYPE=Release
cmake_minimum_required(VERSION 3.21)
project(triad LANGUAGES Fortran)
find_package(memtraffic REQUIRED)

add_executable(triad triad.f90)
target_link_libraries(triad PRIVATE memtraffic::fortran)

add_executable(triad_simulated triad.f90)
target_link_libraries(triad_simulated PRIVATE memtraffic::fortran memtraffic::simulate)
