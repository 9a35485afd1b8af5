# Runs the STREAM example on the machine's counters or, where it has none, on the cache model.
execute_process(COMMAND "${hardware}" RESULT_VARIABLE status)
if(status EQUAL 3 AND simulated)
    execute_process(COMMAND "${CMAKE_COMMAND}" -E echo "\nThe same program, on the simulated source:")
    execute_process(COMMAND "${CMAKE_COMMAND}" -E env --unset=MEMTRAFFIC_SCOPE MEMTRAFFIC_SOURCE=simulated "${simulated}"
        RESULT_VARIABLE status)
elseif(status EQUAL 3)
    return()
endif()
if(NOT status EQUAL 0)
    message(FATAL_ERROR "The example failed: ${status}")
endif()
