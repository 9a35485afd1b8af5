// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Ice Lake-SP: 2 sockets x 4 controllers. The driver lists three channels for each, of which two exist. */
#include "rig.h"

#define CHANNELS     8
#define UBOX_ID	     0x3450
#define CHANNEL_SPAN 0x4000
#define FREE_READS   0x2290
#define FREE_WRITES  0x2298

static const struct rig_event events[] = {
	{ 0x01, RIG_ACTIVATES, 0x0b }, { 0x02, RIG_PRECHARGES, 0x1c }, { 0x04, RIG_READS, 0x0f },
	{ 0x04, RIG_WRITES, 0x30 },    { 0x45, RIG_REFRESHES, 0x07 },  {},
};

static const struct rig_box imc = {
	.counters = 4,
	.bits = 48,
	.ctl = 0x40,
	.ctl_size = 4,
	.ctr = 0x08,
	.freeze = BIT(8),
	.enable = BIT(22),
	.events = events,
};

static int init(void)
{
	static const struct rig_cpu_hooks hooks = { .msr = rig_xeon_msr };

	return rig_xeon_init_mmio(UBOX_ID) ?: rig_cpu_hook(&hooks);
}

static void count(const struct rig_traffic *t)
{
	void __iomem *controller = rig_xeon_registers(t->socket) + XEON_CONTROLLER(t->channel / 2);

	rig_box_count(&imc, controller + XEON_FIRST_CHANNEL + CHANNEL_SPAN * (t->channel % 2), t);
	rig_add_mmio(controller + FREE_READS, t->reads, 48);
	rig_add_mmio(controller + FREE_WRITES, t->writes, 48);
}

const struct rig_machine rig_icelake_server = {
	.name = "icelake-server",
	.sockets = XEON_SOCKETS,
	.channels = { [RIG_DRAM] = CHANNELS },
	.init = init,
	.count = count,
};
