// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Haswell desktop: free-running 32-bit line counters behind MCHBAR, shared by both channels. */
#include <linux/module.h>
#include "rig.h"

#define HOST_BRIDGE_ID 0x0c00
#define MCHBAR_REG     0x48
#define MCHBAR_ENABLE  1
#define MCHBAR_BASE    0xfed10000
#define MCHBAR_SIZE    0x8000
#define IA_REQUESTS    0x5044
#define DATA_READS     0x5050
#define DATA_WRITES    0x5054

static bool claim_mchbar;
module_param(claim_mchbar, bool, 0444);
MODULE_PARM_DESC(claim_mchbar, "Mark MCHBAR busy, as a driver that requests the region would");

static void __iomem *mchbar;

static int init(void)
{
	/* Listed in /proc/iomem but not busy, like a firmware reservation. */
	static struct resource reservation = DEFINE_RES_MEM_NAMED(MCHBAR_BASE, MCHBAR_SIZE, "MCHBAR");
	phys_addr_t base = MCHBAR_BASE;
	struct rig_pci *bridge;

	mchbar = rig_mmio_window(&base);
	if (!mchbar)
		return -ENODEV;
	if (claim_mchbar)
		reservation.flags |= IORESOURCE_BUSY;

	bridge = rig_pci_add(0, 0, 0, PCI_VENDOR_ID_INTEL, HOST_BRIDGE_ID);
	RIG_CFG32(bridge, PCI_COMMAND) = 0;
	RIG_CFG32(bridge, PCI_CLASS_REVISION) = PCI_CLASS_BRIDGE_HOST << 16;
	RIG_CFG64(bridge, MCHBAR_REG) = MCHBAR_BASE | MCHBAR_ENABLE;
	return insert_resource(&iomem_resource, &reservation) ?: rig_pci_publish(0, NUMA_NO_NODE);
}

static void count(const struct rig_traffic *t)
{
	rig_add_mmio(mchbar + DATA_READS, t->reads, 32);
	rig_add_mmio(mchbar + DATA_WRITES, t->writes, 32);
	rig_add_mmio(mchbar + IA_REQUESTS, t->reads + t->writes, 32);
}

const struct rig_machine rig_haswell_client = {
	.name = "haswell-client",
	.sockets = 1,
	.channels = { [RIG_DRAM] = 2 },
	.init = init,
	.count = count,
};
