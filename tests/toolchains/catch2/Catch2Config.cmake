# The host's header-only Catch2 2 for a cross build, without the rest of the host's /usr/include.
find_path(CATCH2_HOST_HEADERS catch2/catch.hpp NO_CMAKE_FIND_ROOT_PATH REQUIRED)
file(MAKE_DIRECTORY "${CMAKE_BINARY_DIR}/catch2-include")
file(CREATE_LINK "${CATCH2_HOST_HEADERS}/catch2" "${CMAKE_BINARY_DIR}/catch2-include/catch2" SYMBOLIC)
add_library(Catch2::Catch2 INTERFACE IMPORTED)
target_compile_options(Catch2::Catch2 INTERFACE "-isystem${CMAKE_BINARY_DIR}/catch2-include")
