# 64-bit Windows programs, built with Debian's MinGW-w64 and run under Wine.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-posix)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)
set(CMAKE_FIND_ROOT_PATH /usr/x86_64-w64-mingw32)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_CROSSCOMPILING_EMULATOR "${CMAKE_CURRENT_LIST_DIR}/in-wine" "${CMAKE_BINARY_DIR}/wine")
set(Catch2_DIR "${CMAKE_CURRENT_LIST_DIR}/catch2" CACHE PATH "")

# GNU's archiver and linker take seconds over each object that has thousands of inline functions. This GCC ignores
# -fuse-ld, so a spec file names the linker.
set(CMAKE_AR llvm-ar CACHE STRING "")
set(CMAKE_RANLIB llvm-ranlib CACHE STRING "")
foreach(kind EXE SHARED MODULE)
    # Wine does not find the compiler's own DLLs.
    set(CMAKE_${kind}_LINKER_FLAGS_INIT "-static \"-specs=${CMAKE_CURRENT_LIST_DIR}/lld.specs\"")
endforeach()
