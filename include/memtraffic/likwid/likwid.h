/* Many programs include this name for the markers alone. The rest of LIKWID's interface is not here. */
#include "likwid-marker.h"
