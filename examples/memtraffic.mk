# What a plain Makefile needs: add MEMTRAFFIC_OBJECTS and MEMTRAFFIC_LIBS to the link, and INSTRUMENT to the flags that
# compile your own code. SIMULATE=1 selects the cache model, with GCC's compilers. Run `make clean` after changing it.
here := $(dir $(lastword $(MAKEFILE_LIST)))
# The first is where a checkout has the headers, the second where an installation has them.
MEMTRAFFIC_INCLUDE ?= $(firstword $(wildcard $(here)../include $(here)../../../include))
MEMTRAFFIC_SRC ?= $(here)../src
CXXFLAGS ?= -O2

MEMTRAFFIC_OBJECTS = memtraffic_c.o
MEMTRAFFIC_LIBS = -lstdc++ -lm -pthread
ifdef SIMULATE
INSTRUMENT = -fsanitize=thread --param=tsan-instrument-func-entry-exit=0
MEMTRAFFIC_OBJECTS += memtraffic_simulate.o
MEMTRAFFIC_LIBS += $(foreach each,memcpy memmove memset memcmp bcmp memchr strlen,-Wl,--wrap=$(each))
endif

memtraffic_%.o: $(MEMTRAFFIC_SRC)/%.cpp
	$(CXX) -std=c++17 $(CXXFLAGS) -I$(MEMTRAFFIC_INCLUDE) -c $< -o $@
