// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Skylake-SP: 2 sockets x 6 channels, each with four 48-bit counters in PCI config space. */
#include <linux/module.h>
#include "rig.h"

#define CHANNELS 6
#define COUNTERS 4

#define UBOX_ID	    0x2014
#define M2M_ID	    0x2066
#define SWAPPED_MAP 076543201

#define CTR(n)	       (0xa0 + 8 * (n))
#define CTL(n)	       (0xd8 + 4 * (n))
#define CTL_RESET      BIT(17)
#define BOX_CTL	       0xf4
#define BOX_RESET_CTLS BIT(0)
#define BOX_RESET_CTRS BIT(1)

static bool swap_sockets;
module_param(swap_sockets, bool, 0444);
MODULE_PARM_DESC(swap_sockets, "Give socket 1 the lower buses, and let only the UBOX's map say so");

static const struct rig_event events[] = {
	{ 0x01, RIG_ACTIVATES, 0x0b }, { 0x02, RIG_PRECHARGES, 0x03 }, { 0x04, RIG_READS, 0x03 },
	{ 0x04, RIG_WRITES, 0x0c },    { 0x05, RIG_REFRESHES, 0x06 },  {},
};

static const struct rig_box imc_box = {
	.counters = COUNTERS,
	.bits = 48,
	.box_ctl = BOX_CTL,
	.ctl = CTL(0),
	.ctl_size = 4,
	.ctr = CTR(0),
	.freeze = BIT(8),
	.enable = BIT(22),
	.events = events,
};

/* By node id. */
static const u8 ubox_bus[XEON_SOCKETS] = { 0x00, 0x80 };
static const u8 imc_bus[XEON_SOCKETS] = { 0x3a, 0xae };
static const struct {
	u8 slot, func;
	u16 id;
} imc_address[CHANNELS] = {
	{ 10, 2, 0x2042 }, { 10, 6, 0x2046 }, { 11, 2, 0x204a },
	{ 12, 2, 0x2042 }, { 12, 6, 0x2046 }, { 13, 2, 0x204a },
};
static struct rig_pci *imc[XEON_SOCKETS][CHANNELS];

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

static int add_node(int id)
{
	const int socket = id ^ swap_sockets, numa_node = swap_sockets ? NUMA_NO_NODE : socket;

	rig_xeon_add_ubox(ubox_bus[id], 8, UBOX_ID, id, swap_sockets ? SWAPPED_MAP : XEON_IDENTITY_MAP);
	for (int m = 0; m < 2; m++)
		rig_pci_add(imc_bus[id], 8 + m, 0, PCI_VENDOR_ID_INTEL, M2M_ID);
	for (int c = 0; c < CHANNELS; c++) {
		struct rig_pci *fn = rig_pci_add(imc_bus[id], imc_address[c].slot, imc_address[c].func,
						 PCI_VENDOR_ID_INTEL, imc_address[c].id);

		fn->rw_start = CTR(0);
		fn->rw_end = BOX_CTL + 4;
		fn->written = imc_written;
		imc[socket][c] = fn;
	}
	return rig_pci_publish(ubox_bus[id], numa_node) ?: rig_pci_publish(imc_bus[id], numa_node);
}

static int init(void)
{
	static const struct rig_cpu_hooks hooks = { .msr = rig_xeon_msr };

	return add_node(0) ?: add_node(1) ?: rig_cpu_hook(&hooks);
}

static void count(const struct rig_traffic *t)
{
	rig_box_count(&imc_box, (void __force __iomem *)imc[t->socket][t->channel]->bytes, t);
}

const struct rig_machine rig_skylake_server = {
	.name = "skylake-server",
	.sockets = XEON_SOCKETS,
	.channels = { [RIG_DRAM] = CHANNELS },
	.init = init,
	.count = count,
};
