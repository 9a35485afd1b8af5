if(TARGET fake_kernel)
    memtraffic_test(cost FAKE_KERNEL SOURCES allocations.cpp bpf.cpp)
endif()

if(MEMTRAFFIC_SYSTEM_TESTS)
    foreach(compiler g++ clang++)
        memtraffic_system_test(same_code.${compiler} "${CMAKE_CURRENT_SOURCE_DIR}/same-code" ${compiler})
    endforeach()
    memtraffic_test_program(cost_on_rig SOURCES on_rig.cpp)
    memtraffic_rig_test(bpf skylake-server $<TARGET_FILE:cost_on_rig>)
endif()

# Never built here. Its compile command tells tests/tidy where MPI's header is.
if(MEMTRAFFIC_SYSTEM_TESTS)
    set(MPI_CXX_SKIP_MPICXX ON)
    find_package(MPI REQUIRED COMPONENTS CXX)
    add_library(bench_for_tidy OBJECT EXCLUDE_FROM_ALL "${PROJECT_SOURCE_DIR}/bench/ranks.cpp")
    target_link_libraries(bench_for_tidy PRIVATE MPI::MPI_CXX)
endif()
