// SPDX-License-Identifier: MIT OR GPL-2.0-only
// arm-user-read EVENT: counts a core event over a 2,000,000-instruction loop with MRS, not read().
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static uint64_t read_counter(uint64_t counter) {
    uint64_t value;
    if (counter == 31)
        asm volatile("mrs %0, pmccntr_el0" : "=r"(value));
    else if (counter == 0)
        asm volatile("mrs %0, pmevcntr0_el0" : "=r"(value));
    else
        abort();
    return value;
}

int main(int argc, char** argv) {
    struct perf_event_attr attr = {
        .type = PERF_TYPE_RAW,
        .size = sizeof attr,
        .exclude_kernel = 1,
        .config = argc > 1 ? strtoul(argv[1], NULL, 0) : 0x11,
        .config1 = 2,  // ask for user-space access
    };
    int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    if (fd < 0) return perror("perf_event_open"), 1;
    volatile struct perf_event_mmap_page* page = mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED) return perror("mmap"), 1;
    if (!page->cap_user_rdpmc || !page->index) return puts("no user access"), 1;

    uint64_t counter = page->index - 1, rounds = 1000000, before = read_counter(counter);
    asm volatile("1: subs %0, %0, #1; b.ne 1b" : "+r"(rounds) : : "cc");
    printf("%u\n", (uint32_t)(read_counter(counter) - before));
}
