// A plugin with a copy of the library of its own.
#include <memtraffic/memtraffic.hpp>

extern "C" MEMTRAFFIC_EXPORTED void plugin_work() {
    for (int i = 0; i < 5; ++i) {
        MEMTRAFFIC_REGION_EVERY("plugin", 2);
    }
}
