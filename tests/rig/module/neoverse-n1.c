// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Neoverse N1 with 4 DMC-620 memory controllers (32-bit counters). The core PMU is QEMU's own. */
#include <linux/irq.h>
#include <linux/platform_device.h>
#include "rig.h"

#define CHANNELS 4
#define COUNTERS 8 /* the clkdiv2 domain */
#define PMU(c)	 (SZ_64K * (c) + 0xa00)
#define PMU_SIZE 0x200

#define OVERFLOW     0x08
#define COUNTER(n)   (0x10 + 0x28 * (n))
#define MASK	     0x00
#define MATCH	     0x08
#define CONTROL	     0x10
#define VALUE	     0x20
#define CONTROL_RDWR (0x12 << 2 | 1) /* event rdwr, enabled, not inverted, increment by one */

/* Payload of the rdwr event; only the direction bit is modelled. */
#define PAYLOAD_READ  0
#define PAYLOAD_WRITE 1

static void __iomem *window;
static int irq;

static int init(void)
{
	phys_addr_t base = 0;

	window = rig_mmio_window(&base);
	irq = rig_soft_irq();
	if (!window || irq < 0)
		return -ENODEV;
	for (int c = 0; c < CHANNELS; c++) {
		struct resource resources[] = {
			DEFINE_RES_MEM(base + PMU(c), PMU_SIZE),
			DEFINE_RES_IRQ(irq),
		};
		struct platform_device *dev =
			platform_device_register_simple("arm_dmc620_pmu", c, resources, ARRAY_SIZE(resources));

		if (IS_ERR(dev))
			return PTR_ERR(dev);
	}
	return 0;
}

static void count_commands(void __iomem *pmu, u32 payload, u64 lines)
{
	/* In steps small enough that the driver gets an interrupt for every overflow. */
	for (u32 step; (step = min_t(u64, lines, SZ_1G)); lines -= step) {
		u32 overflow = 0;

		for (int n = 0; n < COUNTERS; n++) {
			void __iomem *counter = pmu + COUNTER(n);

			if (readl(counter + CONTROL) != CONTROL_RDWR ||
			    (payload ^ readl(counter + MATCH)) & readl(counter + MASK))
				continue;
			rig_add_mmio(counter + VALUE, step, 32);
			if (readl(counter + VALUE) < step)
				overflow |= BIT(n);
		}
		writel(overflow, pmu + OVERFLOW);
		if (overflow)
			generic_handle_irq_safe(irq);
	}
	writel(0, pmu + OVERFLOW);
}

static void count(const struct rig_traffic *t)
{
	count_commands(window + PMU(t->channel), PAYLOAD_READ, t->reads);
	count_commands(window + PMU(t->channel), PAYLOAD_WRITE, t->writes);
}

const struct rig_machine rig_neoverse_n1 = {
	.name = "neoverse-n1",
	.sockets = 1,
	.channels = { [RIG_DRAM] = CHANNELS },
	.init = init,
	.count = count,
};
