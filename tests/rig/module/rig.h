/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Building blocks for a machine model. Nothing here is ever torn down: the guest powers off. */
#ifndef RIG_H
#define RIG_H

#include <linux/io.h>
#include <linux/pci.h>
#include <linux/spinlock.h>

enum rig_tier { RIG_DRAM, RIG_CXL, RIG_TIERS };

/* One write to /dev/traffic, already range-checked, in 64-byte lines. */
struct rig_traffic {
	enum rig_tier tier;
	unsigned int socket, channel;
	u64 reads, writes;
};

struct rig_machine {
	const char *name;
	unsigned int sockets;
	unsigned int channels[RIG_TIERS]; /* per socket */
	int (*init)(void);
	void (*count)(const struct rig_traffic *t); /* called with rig_lock held */
};

extern const struct rig_machine rig_haswell_client, rig_skylake_server, rig_sapphire_rapids, rig_cxl_device,
	rig_amd_zen4, rig_neoverse_n1;

/* Orders injection against trapped (PCI config and MSR) register accesses. */
extern raw_spinlock_t rig_lock;

/*
 * The part of `lines` that the sub-events in `selected` see, when the lines are spread evenly
 * over the sub-events in `all`. A unit mask that lacks a bit therefore undercounts.
 */
u64 rig_share(u64 lines, u32 all, u32 selected);

/* Adds to a counter held in the MMIO window, wrapping at `bits`. */
static inline void rig_add_mmio(void __iomem *counter, u64 n, unsigned int bits)
{
	if (bits <= 32)
		writel(readl(counter) + n, counter);
	else
		writeq((readq(counter) + n) & GENMASK_ULL(bits - 1, 0), counter);
}

/* Moves QEMU's ivshmem BAR to `*base` (0: leave it and report where), hides the device, maps it. */
void __iomem *rig_mmio_window(phys_addr_t *base);

/* An interrupt that can be requested and pinned, and fires only if the model raises it. */
int rig_soft_irq(void);

/* ---- PCI functions (x86) ---- */

struct rig_pci {
	struct list_head node;
	u8 bus, devfn;
	/* Runs after each write to the dword at `reg`, with rig_lock held. */
	void (*written)(struct rig_pci *fn, unsigned int reg);
	/* Bytes outside [rw_start, rw_end) ignore writes. */
	unsigned int rw_start, rw_end;
	union {
		u8 bytes[4096];
		u32 dwords[1024];
		u64 qwords[512];
	};
};

#define RIG_CFG32(fn, reg) ((fn)->dwords[(reg) / 4])
#define RIG_CFG64(fn, reg) ((fn)->qwords[(reg) / 8])

struct rig_pci *rig_pci_add(u8 bus, u8 slot, u8 func, u16 vendor, u16 device);
/* Lets the kernel enumerate a bus. Bus 0 keeps QEMU's devices where no function was added. */
int rig_pci_publish(u8 bus, int numa_node);

/* ---- MSRs and CPUID as the kernel sees them (x86) ---- */

struct rig_cpu_hooks {
	/* Storage of an MSR on a socket, or NULL to leave that MSR to QEMU. */
	u64 *(*msr)(unsigned int socket, u32 index);
	/* Optional. Runs after a write to such an MSR, with rig_lock held. */
	void (*msr_written)(unsigned int socket, u32 index);
	/* Optional. Edits eax, ebx, ecx and edx of a CPUID leaf. */
	void (*cpuid)(u32 leaf, u32 regs[4]);
	/* Optional. The MSR behind an RDPMC index. */
	u32 (*rdpmc_msr)(u32 index);
};

int rig_cpu_hook(const struct rig_cpu_hooks *hooks);

#endif
