// Catch2 version 2 has no library for every target, so its main is compiled here.
#define CATCH_CONFIG_MAIN
#include "catch.hpp"
