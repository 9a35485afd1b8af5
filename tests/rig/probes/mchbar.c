// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Prints the client DATA_READS and DATA_WRITES registers, read through /dev/mem with no driver.
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void) {
    uint64_t mchbar;
    int config = open("/sys/bus/pci/devices/0000:00:00.0/config", O_RDONLY);
    if (pread(config, &mchbar, sizeof mchbar, 0x48) != sizeof mchbar) return perror("read MCHBAR"), 1;
    int mem = open("/dev/mem", O_RDONLY | O_SYNC);
    if (mem < 0) return perror("open /dev/mem"), 1;
    volatile uint32_t* page = mmap(NULL, 4096, PROT_READ, MAP_SHARED, mem, (off_t)(mchbar & ~0xfffull) + 0x5000);
    if (page == MAP_FAILED) return perror("mmap /dev/mem"), 1;
    printf("%u %u\n", page[0x50 / 4], page[0x54 / 4]);
}
