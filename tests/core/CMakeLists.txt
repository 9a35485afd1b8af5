if(TARGET fake_kernel)
    memtraffic_test(core FAKE_KERNEL SOURCES markers.cpp)
endif()
