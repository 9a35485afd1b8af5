// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* NVIDIA Grace: 2 sockets, each with a CoreSight PMU on its coherency fabric (SCF). */
#include <linux/of.h>
#include <linux/platform_device.h>
#include "rig.h"

#define SOCKETS	 2
#define COUNTERS 6
#define BITS	 64
#define PMU(s)	 (SZ_64K * (s))

#define PMEVCNTR(n)  (8 * (n))
#define PMEVTYPER(n) (0x400 + 4 * (n))
#define PMCFGR	     0xe00
#define PMCR	     0xe04
#define PMCR_ENABLE  BIT(0)
#define PMIIDR	     0xe08
#define NVIDIA_SCF   (0x2cf << 20 | 0x36b)

static const struct rig_event events[] = {
	{ 0x1a5, RIG_READS, .factor = RIG_LINE_BYTES / 32 }, /* cmem_rd_data, in 32-byte beats */
	{ 0x1db, RIG_WRITES, .factor = RIG_LINE_BYTES },     /* cmem_wr_total_bytes */
	{},
};

static void __iomem *window;

/* The driver names a PMU after the NUMA node of its CPUs, which it takes from a device tree node. */
static struct device_node *describe_cpus(int socket)
{
	static const struct kobj_type never_freed;
	static struct device_node nodes[SOCKETS];
	static struct property lists[SOCKETS];
	static __be32 phandles[SOCKETS][NR_CPUS];
	struct device_node *node = &nodes[socket];
	int cpu, cpus = 0;

	for_each_online_cpu(cpu)
		if (cpu_to_node(cpu) == socket)
			phandles[socket][cpus++] = cpu_to_be32(of_get_cpu_node(cpu, NULL)->phandle);
	lists[socket] = (struct property){ .name = "cpus", .length = cpus * sizeof(__be32), .value = phandles[socket] };
	node->full_name = "pmu";
	node->properties = &lists[socket];
	kobject_init(&node->kobj, &never_freed);
	fwnode_init(&node->fwnode, &of_fwnode_ops);
	return kobject_add(&node->kobj, firmware_kobj, "scf%d", socket) ? NULL : node;
}

static int add_pmu(int socket, phys_addr_t base)
{
	struct platform_device *dev = platform_device_alloc("arm-cs-arch-pmu", socket);

	if (!dev)
		return -ENOMEM;
	writel((BITS - 1) << 8 | (COUNTERS - 1), window + PMU(socket) + PMCFGR);
	writel(NVIDIA_SCF, window + PMU(socket) + PMIIDR);
	dev->dev.of_node = describe_cpus(socket);
	if (!dev->dev.of_node)
		return -ENOMEM;
	return platform_device_add_resources(dev, &DEFINE_RES_MEM(base + PMU(socket), SZ_4K), 1) ?:
		       platform_device_add(dev);
}

static int init(void)
{
	phys_addr_t base = 0;

	window = rig_mmio_window(&base);
	if (!window)
		return -ENODEV;
	return add_pmu(0, base) ?: add_pmu(1, base);
}

/* Plain memory cannot follow the set and clear registers that enable each counter, so only PMCR stops them. */
static void count(const struct rig_traffic *t)
{
	void __iomem *pmu = window + PMU(t->socket);

	if (!(readl(pmu + PMCR) & PMCR_ENABLE))
		return;
	for (int n = 0; n < COUNTERS; n++)
		rig_add_mmio(pmu + PMEVCNTR(n), rig_event_count(events, t, n, readl(pmu + PMEVTYPER(n)), 0), BITS);
}

const struct rig_machine rig_grace = {
	.name = "grace",
	.sockets = SOCKETS,
	.channels = { [RIG_DRAM] = 1 },
	.init = init,
	.count = count,
};
