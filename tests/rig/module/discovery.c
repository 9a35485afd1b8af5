// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Sapphire and Granite Rapids: a table per socket lists the iMC channels, 2 CXL ports (MMIO) and 2 CHAs (MSRs). */
#include "rig.h"

#define PORTS	2
#define CHAS	2
#define UBOX_ID 0x3250

/* Offsets in a socket's registers. */
#define CXLCM(p)     (0x400000 + 0x10000 * (p))
#define CXLDP(p)     (CXLCM(p) + 0x8000)
#define TABLE	     0x600000
#define TABLE_STRIDE 4 /* quadwords */

#define CHA_MSR	      0x2000
#define CHA_MSRS      0x10
#define MSR_CHA_COUNT 0x2ffe

#define BOX_FREEZE     BIT(0)
#define BOX_RESET_CTLS BIT(8)
#define BOX_RESET_CTRS BIT(9)
#define BOX(n, first_ctl, size, first_ctr, table)                                                                      \
	{                                                                                                              \
		.counters = n, .bits = 48, .ctl = first_ctl, .ctl_size = size, .ctr = first_ctr, .freeze = BOX_FREEZE, \
		.events = table                                                                                        \
	}

enum unit_type { CHA = 0, IMC = 6, CXLCM = 12, CXLDP = 13 };

static const struct rig_event cha_events[] = {
	/* TOR_INSERTS on CXL_ACC: any request, data reads and equivalents, demand reads. All reads are demand reads. */
	{ 0x35, RIG_READS, .umask = 0x10c0018201, .tier = RIG_CXL },
	{ 0x35, RIG_READS, .umask = 0x10c8138201, .tier = RIG_CXL },
	{ 0x35, RIG_READS, .umask = 0x10c8178201, .tier = RIG_CXL },
	{ 0x59, RIG_READS, 0x01 },  /* IMC_READS_COUNT.NORMAL */
	{ 0x5b, RIG_WRITES, 0x01 }, /* IMC_WRITES_COUNT.FULL */
	{},
};

static const struct rig_event cxlcm_events[] = {
	/* TxC_PACK_BUF_INSERTS: MEM_REQ, and MEM_DATA at two per line since PCM halves it */
	{ 0x02, RIG_READS, 0x08, .counters = 0x0f, .tier = RIG_CXL },
	{ 0x02, RIG_WRITES, 0x10, .counters = 0x0f, .factor = 2, .tier = RIG_CXL },
	/* RxC_PACK_BUF_INSERTS.MEM_DATA */
	{ 0x41, RIG_READS, 0x10, .counters = 0xf0, .tier = RIG_CXL },
	{},
};

static const struct rig_event cxldp_events[] = {
	{ 0x02, RIG_READS, 0x10, .tier = RIG_CXL },  /* TxC_AGF_INSERTS.M2S_REQ */
	{ 0x02, RIG_WRITES, 0x20, .tier = RIG_CXL }, /* TxC_AGF_INSERTS.M2S_DATA */
	{},
};

static const struct rig_box cha = BOX(4, 0x10, 8, 0x40, cha_events);
static const struct rig_box cxlcm = BOX(8, 0x50, 8, 0x08, cxlcm_events);
static const struct rig_box cxldp = BOX(4, 0x50, 8, 0x08, cxldp_events);

static const struct generation {
	const struct rig_machine *machine;
	struct rig_box imc;
	unsigned int (*imc_offset)(unsigned int channel);
	u16 cxlcm_ids[PORTS], cxldp_ids[PORTS];
} * generation;

static u64 cha_msrs[XEON_SOCKETS][CHAS * CHA_MSRS];

static u64 *msr(unsigned int socket, u32 index)
{
	static u64 cha_count = CHAS;

	if (index == MSR_CHA_COUNT)
		return &cha_count;
	return index - CHA_MSR < CHAS * CHA_MSRS ? &cha_msrs[socket][index - CHA_MSR] : rig_xeon_msr(socket, index);
}

static void msr_written(unsigned int socket, u32 index)
{
	u64 *box = msr(socket, index);

	if (index % CHA_MSRS)
		return;
	if (*box & BOX_RESET_CTLS)
		memset((void *)box + cha.ctl, 0, cha.counters * sizeof(*box));
	if (*box & BOX_RESET_CTRS)
		memset((void *)box + cha.ctr, 0, cha.counters * sizeof(*box));
	*box &= BOX_FREEZE;
}

static void __iomem *add_unit(void __iomem *entry, enum unit_type type, const struct rig_box *box, u16 id, u64 address)
{
	const u64 by_mmio = type != CHA, unit = by_mmio ? 1 : sizeof(u64); /* an MSR unit's offsets count MSRs */

	writeq(box->counters | box->ctl / unit << 8 | box->bits << 16 | box->ctr / unit << 24 | by_mmio << 62, entry);
	writeq(address, entry + 8);
	writeq(type | id << 16, entry + 16);
	return entry + 8 * TABLE_STRIDE;
}

static void write_table(void __iomem *table, u64 base)
{
	const unsigned int channels = generation->machine->channels[RIG_DRAM];
	void __iomem *entry = table + 8 * TABLE_STRIDE;

	writeq(TABLE_STRIDE << 8 | (CHAS + channels + 2 * PORTS) << 16, table);
	writeq(0x2ff0, table + 8); /* global control MSR; not modelled */
	for (int i = 0; i < CHAS; i++)
		entry = add_unit(entry, CHA, &cha, i, CHA_MSR + i * CHA_MSRS);
	for (int i = 0; i < channels; i++)
		entry = add_unit(entry, IMC, &generation->imc, i, base + generation->imc_offset(i));
	for (int i = 0; i < PORTS; i++) {
		entry = add_unit(entry, CXLCM, &cxlcm, generation->cxlcm_ids[i], base + CXLCM(i));
		entry = add_unit(entry, CXLDP, &cxldp, generation->cxldp_ids[i], base + CXLDP(i));
	}
}

static int add_socket(int s)
{
	const u8 table_bus = 0x6a + 0x80 * s, power_bus = XEON_UNCORE_BUS(s) + 1;
	const u64 base = XEON_WINDOW + s * XEON_SOCKET_SPAN;
	struct rig_pci *fn;

	write_table(rig_xeon_registers(s) + TABLE, base);
	fn = rig_pci_add(table_bus, 3, 1, PCI_VENDOR_ID_INTEL, 0x09a7);
	RIG_CFG64(fn, PCI_BASE_ADDRESS_0) = (base + TABLE) | PCI_BASE_ADDRESS_MEM_TYPE_64;
	rig_pci_add_dvsec(fn, PCI_VENDOR_ID_INTEL, 1); /* a PMON table, in BAR 0 */

	fn = rig_pci_add(power_bus, 30, 3, PCI_VENDOR_ID_INTEL, 0x325b);
	RIG_CFG32(fn, 0x9c) = GENMASK(CHAS - 1, 0); /* enabled CHAs */

	return rig_pci_publish(table_bus, s) ?: rig_pci_publish(power_bus, s);
}

static int init(const struct generation *which)
{
	static const struct rig_cpu_hooks hooks = { .msr = msr, .msr_written = msr_written };

	generation = which;
	/* QEMU's extra node is the memory of an expander on socket 0. */
	if (num_possible_nodes() > XEON_SOCKETS && !rig_cxl_function(0, 0))
		return -ENODEV;
	return rig_xeon_init_mmio(UBOX_ID) ?: add_socket(0) ?: add_socket(1) ?: rig_cpu_hook(&hooks);
}

static void count(const struct rig_traffic *t)
{
	void __iomem *registers = rig_xeon_registers(t->socket);

	if (t->tier == RIG_DRAM) {
		rig_box_count(&generation->imc, registers + generation->imc_offset(t->channel), t);
	} else {
		rig_box_count(&cxlcm, registers + CXLCM(t->channel), t);
		rig_box_count(&cxldp, registers + CXLDP(t->channel), t);
	}
	rig_box_count(&cha, (void __force __iomem *)&cha_msrs[t->socket][t->channel % CHAS * CHA_MSRS], t);
}

/* ---- Sapphire Rapids ---- */

/* Free-running counters of each controller: clocks and queue occupancy, but no bytes. */
#define FREE_RPQ_CYCLES 0x2318
#define FREE_WPQ_CYCLES 0x2320

static const struct rig_event spr_events[] = {
	{ 0x02, RIG_ACTIVATES, 0xff },
	{ 0x03, RIG_PRECHARGES, 0xff },
	{ 0x05, RIG_READS, 0x0f, .lanes = 0xc0 },
	{ 0x05, RIG_WRITES, 0x30, .lanes = 0xc0 },
	{ 0x45, RIG_REFRESHES, 0x36 },
	{},
};

static unsigned int spr_imc_offset(unsigned int channel)
{
	return XEON_CONTROLLER(channel / 2) + XEON_FIRST_CHANNEL + 0x8000 * (channel % 2);
}

static int spr_init(void)
{
	static const struct generation spr = {
		&rig_sapphire_rapids, BOX(4, 0x40, 4, 0x08, spr_events), spr_imc_offset, { 0, 1 }, { 0, 1 },
	};

	return init(&spr);
}

static void spr_count(const struct rig_traffic *t)
{
	void __iomem *controller = rig_xeon_registers(t->socket) + XEON_CONTROLLER(t->channel / 2);

	count(t);
	if (t->tier != RIG_DRAM)
		return;
	/* Arbitrary factors, so that mistaking these for line counts gives wrong bytes. */
	rig_add_mmio(controller + FREE_RPQ_CYCLES, 7 * t->reads, 48);
	rig_add_mmio(controller + FREE_WPQ_CYCLES, 11 * t->writes, 48);
}

const struct rig_machine rig_sapphire_rapids = {
	.name = "sapphire-rapids",
	.sockets = XEON_SOCKETS,
	.channels = { [RIG_DRAM] = 8, [RIG_CXL] = PORTS },
	.init = spr_init,
	.count = spr_count,
};

/* ---- Granite Rapids ---- */

/* The sub-channels get unequal shares, so that doubling one of them gives wrong bytes. */
static const struct rig_event gnr_events[] = {
	{ 0x02, RIG_ACTIVATES, 0x07, .lanes = 0xf0 },
	{ 0x03, RIG_PRECHARGES, 0x0f, .lanes = 0xf0 },
	{ 0x05, RIG_READS, 0x0f, .lanes = 0xc0, .quarters = 0x1 },
	{ 0x05, RIG_WRITES, 0x30, .lanes = 0xc0, .quarters = 0x1 },
	{ 0x06, RIG_READS, 0x0f, .lanes = 0xc0, .quarters = 0xe },
	{ 0x06, RIG_WRITES, 0x30, .lanes = 0xc0, .quarters = 0xe },
	{},
};

static unsigned int gnr_imc_offset(unsigned int channel)
{
	return XEON_FABRIC + 0x24e800 + 0x4000 * channel;
}

static int gnr_init(void)
{
	/* Sparse port ids, as on real machines. */
	static const struct generation gnr = {
		&rig_granite_rapids, BOX(4, 0x40, 4, 0x08, gnr_events), gnr_imc_offset, { 2, 16 }, { 3, 17 },
	};

	return init(&gnr);
}

const struct rig_machine rig_granite_rapids = {
	.name = "granite-rapids",
	.sockets = XEON_SOCKETS,
	.channels = { [RIG_DRAM] = 12, [RIG_CXL] = PORTS },
	.init = gnr_init,
	.count = count,
};
