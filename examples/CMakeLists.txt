# Also a project of its own, for an installed memtraffic: cmake -S examples -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.16)
project(memtraffic_examples LANGUAGES CXX)

if(NOT TARGET memtraffic::memtraffic)
    find_package(memtraffic REQUIRED)
endif()

# Links an example. The project's test builds substitute a copy of the library that is compiled once.
function(memtraffic_example name)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE
        $<IF:$<TARGET_EXISTS:memtraffic_tested>,memtraffic_tested,memtraffic::memtraffic>)
endfunction()
