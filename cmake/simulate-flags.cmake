# The flags of a simulated build. docs/simulation.md says what each is for.
# `include_dir` holds the headers; the results are memtraffic_{fortran,gcc,clang,scalar,link}_flags.
function(memtraffic_simulate_flags include_dir)
    set(intrinsics "${include_dir}/memtraffic/simulation/intrinsics")
    set(common -U_FORTIFY_SOURCE "-include${intrinsics}/prelude.h")

    set(fortran -fsanitize=thread --param=tsan-instrument-func-entry-exit=0 -fno-lto -falign-loops=64 -funroll-loops)
    set(gcc ${fortran} -U__SANITIZE_THREAD__ -Wno-tsan -fno-builtin-memcpy -fno-builtin-memmove -fno-builtin-memset
          "-isystem${intrinsics}/override" ${common})

    set(clang -fsanitize=kernel-address -fno-lto ${common})
    foreach(option instrumentation-with-call-threshold stack globals opt use-stack-safety)
        list(APPEND clang "SHELL:-mllvm -asan-${option}=0")
    endforeach()
    set(scalar -fno-vectorize -fno-slp-vectorize)

    set(link -pthread -Wl,-z,nodelete)
    foreach(function memcpy memmove memset memcmp bcmp memchr strlen)
        list(APPEND link -Wl,--wrap=${function})
    endforeach()
    foreach(state entry process thread pauses)
        list(APPEND link -Wl,--export-dynamic-symbol=memtraffic_model_${state})
    endforeach()

    foreach(kind fortran gcc clang scalar link)
        set(memtraffic_${kind}_flags "${${kind}}" PARENT_SCOPE)
    endforeach()
endfunction()

# The same as command lines, for the pkg-config files. These cannot know Clang's version or target, so stay scalar.
function(memtraffic_simulate_pkgconfig_flags)
    memtraffic_simulate_flags([[${includedir}]])
    list(APPEND memtraffic_clang_flags ${memtraffic_scalar_flags})
    foreach(kind gcc clang link)
        list(JOIN memtraffic_${kind}_flags " " line)
        string(REPLACE "SHELL:" "" line "${line}")
        set(memtraffic_${kind}_flags "${line}" PARENT_SCOPE)
    endforeach()
endfunction()
