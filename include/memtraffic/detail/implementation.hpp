// The definitions of everything that the front headers declare.
#pragma once

#include "../config.hpp"

MEMTRAFFIC_BEGIN_DEFINITIONS
#include "../reports/delivery.hpp"
#include "../sources/automatic.hpp"
#include "../sources/users.hpp"
#include "addition.hpp"
#include "results.hpp"
#include "sessions.hpp"
#include "stopwatch.hpp"
MEMTRAFFIC_END_DEFINITIONS
