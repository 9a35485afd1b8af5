// memtraffic: the bytes that a region of code read from and wrote to memory.
#pragma once

#include "counter_set.hpp"
#include "figure.hpp"
#include "options.hpp"
#include "profile.hpp"
#include "region.hpp"
#include "sources.hpp"
#include "traffic.hpp"

#if defined(MEMTRAFFIC_SIMULATE)
#include "simulation/callbacks.hpp"
#endif

#if !defined(MEMTRAFFIC_COMPILED) || defined(MEMTRAFFIC_IMPLEMENTATION)
#include "detail/implementation.hpp"
#endif
