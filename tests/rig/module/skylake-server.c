// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Skylake-SP: 2 sockets x 6 channels, each with four 48-bit counters in PCI config space. */
#include "rig.h"

#define SOCKETS	 2
#define CHANNELS 6
#define COUNTERS 4

#define UBOX_ID	      0x2014
#define UBOX_NODE_ID  0xc0
#define UBOX_NODE_MAP 0xd4
#define M2M_ID	      0x2066

#define CTR(n)	       (0xa0 + 8 * (n))
#define CTL(n)	       (0xd8 + 4 * (n))
#define CTL_RESET      BIT(17)
#define CTL_ENABLE     BIT(22)
#define CTL_FILTERS    (BIT(18) | GENMASK(31, 23)) /* edge, invert, threshold */
#define BOX_CTL	       0xf4
#define BOX_RESET_CTLS BIT(0)
#define BOX_RESET_CTRS BIT(1)
#define BOX_FREEZE     BIT(8)

#define CAS_COUNT  0x04
#define CAS_READS  0x03
#define CAS_WRITES 0x0c

#define MSR_PLATFORM 0xce

static const u8 ubox_bus[SOCKETS] = { 0x00, 0x80 };
static const u8 imc_bus[SOCKETS] = { 0x3a, 0xae };
static const struct {
	u8 slot, func;
	u16 id;
} imc_address[CHANNELS] = {
	{ 10, 2, 0x2042 }, { 10, 6, 0x2046 }, { 11, 2, 0x204a },
	{ 12, 2, 0x2042 }, { 12, 6, 0x2046 }, { 13, 2, 0x204a },
};
static struct rig_pci *imc[SOCKETS][CHANNELS];

static void imc_written(struct rig_pci *fn, unsigned int reg)
{
	u32 box = RIG_CFG32(fn, BOX_CTL);

	for (int n = 0; n < COUNTERS; n++) {
		if (box & BOX_RESET_CTRS || RIG_CFG32(fn, CTL(n)) & CTL_RESET)
			RIG_CFG64(fn, CTR(n)) = 0;
		RIG_CFG64(fn, CTR(n)) &= GENMASK_ULL(47, 0);
		RIG_CFG32(fn, CTL(n)) &= box & BOX_RESET_CTLS ? 0 : ~CTL_RESET;
	}
	RIG_CFG32(fn, BOX_CTL) &= ~(BOX_RESET_CTLS | BOX_RESET_CTRS);
}

/* The kernel needs no MSR here. PCM divides by the nominal frequency. */
static u64 *msr(unsigned int socket, u32 index)
{
	static u64 platform_info = 21 << 8;

	return index == MSR_PLATFORM ? &platform_info : NULL;
}

static int init(void)
{
	static const struct rig_cpu_hooks hooks = { .msr = msr };

	for (int s = 0; s < SOCKETS; s++) {
		struct rig_pci *ubox = rig_pci_add(ubox_bus[s], 8, 0, PCI_VENDOR_ID_INTEL, UBOX_ID);
		int err;

		RIG_CFG32(ubox, UBOX_NODE_ID) = s;
		RIG_CFG32(ubox, UBOX_NODE_MAP) = 076543210; /* 3 bits per package: identity */
		for (int m = 0; m < 2; m++)
			rig_pci_add(imc_bus[s], 8 + m, 0, PCI_VENDOR_ID_INTEL, M2M_ID);
		for (int c = 0; c < CHANNELS; c++) {
			imc[s][c] = rig_pci_add(imc_bus[s], imc_address[c].slot, imc_address[c].func,
						PCI_VENDOR_ID_INTEL, imc_address[c].id);
			imc[s][c]->rw_start = CTR(0);
			imc[s][c]->rw_end = BOX_CTL + 4;
			imc[s][c]->written = imc_written;
		}
		err = rig_pci_publish(ubox_bus[s], s) ?: rig_pci_publish(imc_bus[s], s);
		if (err)
			return err;
	}
	return rig_cpu_hook(&hooks);
}

static void count(const struct rig_traffic *t)
{
	struct rig_pci *fn = imc[t->socket][t->channel];

	if (RIG_CFG32(fn, BOX_CTL) & BOX_FREEZE)
		return;
	for (int n = 0; n < COUNTERS; n++) {
		u32 ctl = RIG_CFG32(fn, CTL(n));
		u8 event = ctl, umask = ctl >> 8;

		if (!(ctl & CTL_ENABLE) || ctl & CTL_FILTERS || event != CAS_COUNT)
			continue;
		RIG_CFG64(fn, CTR(n)) +=
			rig_share(t->reads, CAS_READS, umask) + rig_share(t->writes, CAS_WRITES, umask);
		RIG_CFG64(fn, CTR(n)) &= GENMASK_ULL(47, 0);
	}
}

const struct rig_machine rig_skylake_server = {
	.name = "skylake-server",
	.sockets = SOCKETS,
	.channels = { [RIG_DRAM] = CHANNELS },
	.init = init,
	.count = count,
};
