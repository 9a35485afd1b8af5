/* LIKWID's marker interface over memtraffic's named regions. Link memtraffic::likwid, or src/likwid.cpp and src/c.cpp.
   As with LIKWID, the macros do nothing unless LIKWID_PERFMON is defined. */
#ifndef MEMTRAFFIC_LIKWID_MARKER_H
#define MEMTRAFFIC_LIKWID_MARKER_H

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-*): this is C. */
/* These need do nothing: counters open on first use, and the report is written at exit. */
void likwid_markerInit(void);
void likwid_markerThreadInit(void);
void likwid_markerNextGroup(void);
void likwid_markerClose(void);
int likwid_markerRegisterRegion(const char* tag);

int likwid_markerStartRegion(const char* tag);
int likwid_markerStopRegion(const char* tag);
int likwid_markerResetRegion(const char* tag);
/* Gives the time and the calls. There are no events, so `event_count` becomes 0: memtraffic_get has the bytes. */
void likwid_markerGetRegion(const char* tag, int* event_count, double* events, double* seconds, int* calls);
/* NOLINTEND(modernize-*) */

#ifdef __cplusplus
}
#endif

#if defined(LIKWID_PERFMON) && !defined(MEMTRAFFIC_DISABLE)
#define MEMTRAFFIC_LIKWID(call) likwid_marker##call
#else
#define MEMTRAFFIC_LIKWID(call) ((void)0)
#endif

#define LIKWID_MARKER_INIT MEMTRAFFIC_LIKWID(Init())
#define LIKWID_MARKER_THREADINIT MEMTRAFFIC_LIKWID(ThreadInit())
#define LIKWID_MARKER_SWITCH MEMTRAFFIC_LIKWID(NextGroup())
#define LIKWID_MARKER_CLOSE MEMTRAFFIC_LIKWID(Close())
#define LIKWID_MARKER_REGISTER(tag) MEMTRAFFIC_LIKWID(RegisterRegion(tag))
#define LIKWID_MARKER_START(tag) MEMTRAFFIC_LIKWID(StartRegion(tag))
#define LIKWID_MARKER_STOP(tag) MEMTRAFFIC_LIKWID(StopRegion(tag))
#define LIKWID_MARKER_RESET(tag) MEMTRAFFIC_LIKWID(ResetRegion(tag))
#define LIKWID_MARKER_GET(tag, ...) MEMTRAFFIC_LIKWID(GetRegion(tag, __VA_ARGS__))

#endif
