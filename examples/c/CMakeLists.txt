# For an installed memtraffic: cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX -DCMAKE_BUILD_TYPE=Release
cmake_minimum_required(VERSION 3.21)
project(triad LANGUAGES C)
find_package(memtraffic REQUIRED)

add_executable(triad triad.c)
target_link_libraries(triad PRIVATE memtraffic::c)

add_executable(triad_simulated triad.c)
target_link_libraries(triad_simulated PRIVATE memtraffic::c memtraffic::simulate)
