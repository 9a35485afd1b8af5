if(TARGET fake_kernel)
    find_package(Threads REQUIRED)
    memtraffic_test(cores FAKE_KERNEL SOURCES scopes.cpp LIBRARIES Threads::Threads)
endif()
