// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What the Xeon models share: the UBOX, the BARs of the MMIO counters, and CXL memory devices. */
#include "rig.h"

#define UBOX_NODE_ID	  0xc0
#define UBOX_NODE_MAP	  0xd4
#define MMIO_BASE	  0xd0
#define FABRIC_BAR	  0xd4
#define CONTROLLER_BAR(m) (0xd8 + 4 * (m))
#define CONTROLLERS	  4
#define MSR_PLATFORM	  0xce
#define CXL_MEMORY_PROGIF 0x10

static void __iomem *window;

void rig_xeon_add_ubox(u8 bus, u8 slot, u16 device, u32 node_id, u32 map)
{
	struct rig_pci *ubox = rig_pci_add(bus, slot, 0, PCI_VENDOR_ID_INTEL, device);

	RIG_CFG32(ubox, UBOX_NODE_ID) = node_id;
	RIG_CFG32(ubox, UBOX_NODE_MAP) = map;
}

int rig_xeon_init_mmio(u16 ubox_device)
{
	phys_addr_t base = XEON_WINDOW;
	int err = 0;

	window = rig_mmio_window(&base);
	if (!window)
		return -ENODEV;
	for (int s = 0; s < XEON_SOCKETS && !err; s++) {
		struct rig_pci *bars;

		rig_xeon_add_ubox(XEON_UNCORE_BUS(s), 0, ubox_device, s, XEON_IDENTITY_MAP);
		bars = rig_pci_add(XEON_UNCORE_BUS(s), 0, 1, PCI_VENDOR_ID_INTEL, ubox_device + 1);
		RIG_CFG32(bars, MMIO_BASE) = (base + s * XEON_SOCKET_SPAN) >> 23;
		RIG_CFG32(bars, FABRIC_BAR) = XEON_FABRIC >> 12;
		for (int m = 0; m < CONTROLLERS; m++)
			RIG_CFG32(bars, CONTROLLER_BAR(m)) = XEON_CONTROLLER(m) >> 12;
		err = rig_pci_publish(XEON_UNCORE_BUS(s), s);
	}
	return err;
}

void __iomem *rig_xeon_registers(unsigned int socket)
{
	return window + socket * XEON_SOCKET_SPAN;
}

/* The kernel needs no MSR here. PCM divides by the nominal frequency. */
u64 *rig_xeon_msr(unsigned int socket, u32 index)
{
	static u64 platform_info = 21 << 8;

	return index == MSR_PLATFORM ? &platform_info : NULL;
}

struct pci_dev *rig_cxl_function(unsigned int socket, unsigned int port)
{
	const u8 bus = 0x20 + 0x80 * socket + port;

	if (!pci_find_bus(0, bus)) {
		struct rig_pci *fn = rig_pci_add(bus, 0, 0, PCI_VENDOR_ID_CXL, 0);

		RIG_CFG32(fn, PCI_CLASS_REVISION) = PCI_CLASS_MEMORY_CXL << 16 | CXL_MEMORY_PROGIF << 8;
		rig_pci_add_dvsec(fn, PCI_VENDOR_ID_CXL, 0); /* DVSEC for CXL devices */
		if (rig_pci_publish(bus, socket))
			return NULL;
	}
	return pci_get_domain_bus_and_slot(0, bus, 0);
}
