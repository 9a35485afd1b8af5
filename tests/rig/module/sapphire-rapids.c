// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Sapphire Rapids: a discovery table per socket lists 8 iMC channels and 2 CXL ports (MMIO) and
 * 2 CHAs (MSRs). The machine "cxl-device" adds a memory device with its own CPMU to every port.
 */
#include <linux/slab.h>
#include "rig.h"

#define SOCKETS	 2
#define CHANNELS 8
#define PORTS	 2
#define CHAS	 2

/* The window is above 4 GiB so that truncated addresses fail. Offsets are per socket. */
#define WINDOW	     0xf000000000ull
#define SOCKET_SPAN  SZ_8M
#define IMC_BAR(mc)  (0x80000 * (mc))
#define IMC(c)	     (IMC_BAR((c) / 2) + 0x22800 + 0x4000 * ((c) % 2))
#define CXLCM(p)     (0x400000 + 0x10000 * (p))
#define CXLDP(p)     (CXLCM(p) + 0x8000)
#define CPMU(p)	     (0x500000 + 0x10000 * (p))
#define TABLE	     0x600000
#define TABLE_STRIDE 4 /* quadwords */

#define CHA_MSR	      0x2000
#define CHA_MSRS      0x10
#define MSR_CHA_COUNT 0x2ffe
#define MSR_PLATFORM  0xce

#define BOX_FREEZE     BIT(0)
#define BOX_RESET_CTLS BIT(8)
#define BOX_RESET_CTRS BIT(9)
#define CTL_FILTERS    (BIT(18) | GENMASK(31, 23)) /* edge, invert, threshold */

/* Free-running counters of each controller: clocks and queue occupancy, but no bytes. */
#define FREE_RPQ_CYCLES 0x2318
#define FREE_WPQ_CYCLES 0x2320

enum { BY_MSR, BY_MMIO };

struct unit_type {
	u8 id, access, counters, ctl, ctl_size, ctr;
	/* How much of `t` counter `n` sees, given its control register. */
	u64 (*match)(const struct rig_traffic *t, int n, u64 ctl);
};

static u64 imc_match(const struct rig_traffic *t, int n, u64 ctl)
{
	u8 event = ctl, umask = ctl >> 8;

	if (event != 0x05) /* CAS_COUNT; umask bits 6 and 7 pick the pseudo-channels */
		return 0;
	return rig_share(rig_share(t->reads, 0x0f, umask), 0xc0, umask) +
	       rig_share(rig_share(t->writes, 0x30, umask), 0xc0, umask);
}

static u64 cxlcm_match(const struct rig_traffic *t, int n, u64 ctl)
{
	u8 event = ctl, umask = ctl >> 8;

	if (event == 0x41 && n >= 4) /* RxC_PACK_BUF_INSERTS: MEM_DATA */
		return umask & 0x10 ? t->reads : 0;
	/* TxC_PACK_BUF_INSERTS: MEM_REQ, MEM_DATA. Two per line, since PCM halves it on this CPU. */
	if (event == 0x02 && n < 4)
		return (umask & 0x08 ? t->reads : 0) + (umask & 0x10 ? 2 * t->writes : 0);
	return 0;
}

static u64 cxldp_match(const struct rig_traffic *t, int n, u64 ctl)
{
	u8 event = ctl, umask = ctl >> 8;

	if (event != 0x02) /* TxC_AGF_INSERTS: M2S_REQ, M2S_DATA */
		return 0;
	return (umask & 0x10 ? t->reads : 0) + (umask & 0x20 ? t->writes : 0);
}

static u64 cha_match(const struct rig_traffic *t, int n, u64 ctl)
{
	u64 umask = ctl >> 32 << 8 | (u8)(ctl >> 8);
	u8 event = ctl;

	if (t->tier == RIG_CXL) /* TOR_INSERTS.IA_MISS_{,DRD_}CXL_ACC: all reads are demand reads */
		return event == 0x35 && (umask == 0x10c0018201 || umask == 0x10c8178201) ? t->reads : 0;
	if (event == 0x59 && umask & 1) /* IMC_READS_COUNT.NORMAL */
		return t->reads;
	return event == 0x5b && umask & 1 ? t->writes : 0; /* IMC_WRITES_COUNT.FULL */
}

static const struct unit_type cha = { 0, BY_MSR, 4, 2, 1, 8, cha_match };
static const struct unit_type imc = { 6, BY_MMIO, 4, 0x40, 4, 0x08, imc_match };
static const struct unit_type cxlcm = { 12, BY_MMIO, 8, 0x50, 8, 0x08, cxlcm_match };
static const struct unit_type cxldp = { 13, BY_MMIO, 4, 0x50, 8, 0x08, cxldp_match };

static void __iomem *window;
static u64 cha_msrs[SOCKETS][CHAS * CHA_MSRS];

static u64 *msr(unsigned int socket, u32 index)
{
	static u64 cha_count = CHAS, platform_info = 20 << 8;

	if (index == MSR_CHA_COUNT)
		return &cha_count;
	if (index == MSR_PLATFORM)
		return &platform_info;
	return index - CHA_MSR < CHAS * CHA_MSRS ? &cha_msrs[socket][index - CHA_MSR] : NULL;
}

static void msr_written(unsigned int socket, u32 index)
{
	u64 *box = msr(socket, index);

	if (index % CHA_MSRS)
		return;
	if (*box & BOX_RESET_CTLS)
		memset(box + cha.ctl, 0, cha.counters * sizeof(*box));
	if (*box & BOX_RESET_CTRS)
		memset(box + cha.ctr, 0, cha.counters * sizeof(*box));
	*box &= BOX_FREEZE;
}

static void __iomem *add_unit(void __iomem *entry, const struct unit_type *type, u16 id, u64 address)
{
	writeq(type->counters | type->ctl << 8 | 48 << 16 | (u64)type->ctr << 24 | (u64)type->access << 62, entry);
	writeq(address, entry + 8);
	writeq(type->id | id << 16, entry + 16);
	return entry + 8 * TABLE_STRIDE;
}

static void write_discovery_table(void __iomem *table, u64 base)
{
	void __iomem *entry = table + 8 * TABLE_STRIDE;

	writeq(TABLE_STRIDE << 8 | (CHAS + CHANNELS + 2 * PORTS) << 16, table);
	writeq(0x2ff0, table + 8); /* global control MSR; not modelled */
	for (int i = 0; i < CHAS; i++)
		entry = add_unit(entry, &cha, i, CHA_MSR + i * CHA_MSRS);
	for (int i = 0; i < CHANNELS; i++)
		entry = add_unit(entry, &imc, i, base + IMC(i));
	for (int i = 0; i < PORTS; i++) {
		entry = add_unit(entry, &cxlcm, i, base + CXLCM(i));
		entry = add_unit(entry, &cxldp, i, base + CXLDP(i));
	}
}

static int add_socket(int s)
{
	const u8 discovery_bus = 0x6a + 0x80 * s, uncore_bus = 0x7e + 0x80 * s;
	const u64 base = WINDOW + s * SOCKET_SPAN;
	struct rig_pci *fn;

	write_discovery_table(window + s * SOCKET_SPAN + TABLE, base);
	fn = rig_pci_add(discovery_bus, 3, 1, PCI_VENDOR_ID_INTEL, 0x09a7);
	RIG_CFG64(fn, PCI_BASE_ADDRESS_0) = (base + TABLE) | PCI_BASE_ADDRESS_MEM_TYPE_64;
	RIG_CFG32(fn, 0x100) = 1 << 16 | PCI_EXT_CAP_ID_DVSEC;
	RIG_CFG32(fn, 0x104) = 16 << 20 | PCI_VENDOR_ID_INTEL;
	RIG_CFG32(fn, 0x108) = 1; /* a PMON table, in BAR 0 */

	fn = rig_pci_add(uncore_bus, 0, 0, PCI_VENDOR_ID_INTEL, 0x3250);
	RIG_CFG32(fn, 0xc0) = s;	 /* node id */
	RIG_CFG32(fn, 0xd4) = 076543210; /* 3 bits per package: identity */

	fn = rig_pci_add(uncore_bus, 0, 1, PCI_VENDOR_ID_INTEL, 0x3251);
	RIG_CFG32(fn, 0xd0) = base >> 23;
	for (int mc = 0; mc < CHANNELS / 2; mc++)
		RIG_CFG32(fn, 0xd8 + 4 * mc) = IMC_BAR(mc) >> 12;

	fn = rig_pci_add(uncore_bus + 1, 30, 3, PCI_VENDOR_ID_INTEL, 0x325b);
	RIG_CFG32(fn, 0x9c) = GENMASK(CHAS - 1, 0); /* enabled CHAs */

	return rig_pci_publish(discovery_bus, s)      ?:
		       rig_pci_publish(uncore_bus, s) ?:
							rig_pci_publish(uncore_bus + 1, s);
}

static int init(void)
{
	static const struct rig_cpu_hooks hooks = { .msr = msr, .msr_written = msr_written };
	phys_addr_t base = WINDOW;

	window = rig_mmio_window(&base);
	if (!window)
		return -ENODEV;
	return add_socket(0) ?: add_socket(1) ?: rig_cpu_hook(&hooks);
}

static void count_mmio(const struct unit_type *type, void __iomem *box, const struct rig_traffic *t)
{
	if (readl(box) & BOX_FREEZE)
		return;
	for (int n = 0; n < type->counters; n++) {
		u32 ctl = readl(box + type->ctl + n * type->ctl_size);

		if (!(ctl & CTL_FILTERS))
			rig_add_mmio(box + type->ctr + 8 * n, type->match(t, n, ctl), 48);
	}
}

static void count(const struct rig_traffic *t)
{
	void __iomem *socket = window + t->socket * SOCKET_SPAN;
	u64 *box = &cha_msrs[t->socket][t->channel % CHAS * CHA_MSRS];

	if (t->tier == RIG_DRAM) {
		count_mmio(&imc, socket + IMC(t->channel), t);
		/* Arbitrary factors, so that mistaking these for line counts gives wrong bytes. */
		rig_add_mmio(socket + IMC_BAR(t->channel / 2) + FREE_RPQ_CYCLES, 7 * t->reads, 48);
		rig_add_mmio(socket + IMC_BAR(t->channel / 2) + FREE_WPQ_CYCLES, 11 * t->writes, 48);
	} else {
		count_mmio(&cxlcm, socket + CXLCM(t->channel), t);
		count_mmio(&cxldp, socket + CXLDP(t->channel), t);
	}
	for (int n = 0; n < cha.counters && !(*box & BOX_FREEZE); n++) {
		u64 ctl = box[cha.ctl + n], *ctr = &box[cha.ctr + n];

		if (!(ctl & CTL_FILTERS))
			*ctr = (*ctr + cha.match(t, n, ctl)) & GENMASK_ULL(47, 0);
	}
}

const struct rig_machine rig_sapphire_rapids = {
	.name = "sapphire-rapids",
	.sockets = SOCKETS,
	.channels = { [RIG_DRAM] = CHANNELS, [RIG_CXL] = PORTS },
	.init = init,
	.count = count,
};

/* ---- The CXL 3.0 performance monitoring unit (CPMU) of a memory device ---- */

#define CPMU_COUNTERS	 4
#define CPMU_BITS	 48
#define CPMU_FEATURES	 GENMASK_ULL(50, 48) /* writable when frozen, freeze, interrupt */
#define CPMU_FREEZE	 0x18
#define CPMU_GROUP(g)	 (0x100 + 8 * (g))
#define CPMU_CFG(n)	 (0x200 + 8 * (n))
#define CFG_CONFIGURABLE 2
#define CFG_ENABLE	 BIT(8)
#define CFG_FILTERS	 (GENMASK(12, 11) | GENMASK(23, 17)) /* edge, invert, threshold > 1 */
#define CPMU_CTR(n)	 (0xc00 + 8 * (n))

/* Per event group: the opcodes advertised, and those over which reads and writes are spread. */
static const struct {
	u16 id;
	u32 supported, reads, writes;
} cpmu_groups[] = {
	{ 0x0020, 0x107, 0x6, 0 },   /* M2S Req: MemRd, MemRdData */
	{ 0x0021, 0x006, 0, 0x6 },   /* M2S RwD: MemWr, MemWrPtl */
	{ 0x0024, 0x001, 0, 0x1 },   /* S2M NDR: Cmp */
	{ 0x0025, 0x001, 0x1, 0 },   /* S2M DRS: MemData */
	{ 0x8000, 0x00c, 0x4, 0x8 }, /* DDR: CAS read, CAS write */
};

/* Exported by the CXL core; its header is not among the installed kernel headers. */
int devm_cxl_pmu_add(struct device *parent, void __iomem **regs, int memdev, int index, int type);

static int add_cpmu(int s, int port)
{
	void __iomem *regs = window + s * SOCKET_SPAN + CPMU(port);
	const u8 bus = 0x20 + 0x80 * s + port;
	struct pci_dev *dev;
	int err, irq = rig_soft_irq();

	writeq((CPMU_COUNTERS - 1) | CPMU_BITS << 8 | (ARRAY_SIZE(cpmu_groups) - 1) << 20 | CPMU_FEATURES, regs);
	for (int g = 0; g < ARRAY_SIZE(cpmu_groups); g++)
		writeq((u64)PCI_VENDOR_ID_CXL << 48 | (u64)cpmu_groups[g].id << 32 | cpmu_groups[g].supported,
		       regs + CPMU_GROUP(g));
	for (int n = 0; n < CPMU_COUNTERS; n++)
		writeq(CFG_CONFIGURABLE, regs + CPMU_CFG(n));

	rig_pci_add(bus, 0, 0, PCI_VENDOR_ID_CXL, 0);
	err = irq < 0 ? irq : rig_pci_publish(bus, s);
	if (err)
		return err;
	dev = pci_get_domain_bus_and_slot(0, bus, 0);
	dev->irq = irq;
	return devm_cxl_pmu_add(&dev->dev, &regs, s * PORTS + port, 0, 0);
}

static int init_with_cpmu(void)
{
	int err = init();

	for (int i = 0; i < SOCKETS * PORTS && !err; i++)
		err = add_cpmu(i / PORTS, i % PORTS);
	return err;
}

static void count_with_cpmu(const struct rig_traffic *t)
{
	void __iomem *regs = window + t->socket * SOCKET_SPAN + CPMU(t->channel);

	count(t);
	for (int n = 0; n < CPMU_COUNTERS && t->tier == RIG_CXL; n++) {
		u64 cfg = readq(regs + CPMU_CFG(n));
		u32 events = cfg >> 24, g = cfg >> 59;

		if (!(cfg & CFG_ENABLE) || cfg & CFG_FILTERS || g >= ARRAY_SIZE(cpmu_groups) ||
		    readq(regs + CPMU_FREEZE) & BIT(n))
			continue;
		rig_add_mmio(regs + CPMU_CTR(n),
			     rig_share(t->reads, cpmu_groups[g].reads, events) +
				     rig_share(t->writes, cpmu_groups[g].writes, events),
			     CPMU_BITS);
	}
}

const struct rig_machine rig_cxl_device = {
	.name = "cxl-device",
	.sockets = SOCKETS,
	.channels = { [RIG_DRAM] = CHANNELS, [RIG_CXL] = PORTS },
	.init = init_with_cpmu,
	.count = count_with_cpmu,
};
