# qemu-user aborts when a forked child starts a thread, and these registers exist only on x86.
if(TARGET fake_kernel AND NOT CMAKE_CROSSCOMPILING)
    memtraffic_test(direct FAKE_KERNEL SOURCES clients.cpp servers.cpp sharing.cpp)
endif()

if(MEMTRAFFIC_SYSTEM_TESTS)
    memtraffic_test_program(direct_on_rig SOURCES on_rig.cpp)
    foreach(machine haswell-client alderlake-client icelake-server sapphire-rapids granite-rapids)
        memtraffic_rig_test(direct ${machine} $<TARGET_FILE:direct_on_rig>)
    endforeach()
    memtraffic_rig_test(direct skylake-server RIG_MODULE_ARGS=swap_sockets=1 $<TARGET_FILE:direct_on_rig>)
    memtraffic_rig_test(claimed haswell-client RIG_MODULE_ARGS=claim_mchbar=1 $<TARGET_FILE:direct_on_rig> [claimed])
endif()
