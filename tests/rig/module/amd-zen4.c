// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* EPYC 9004: 2 sockets x 12 channels, seen by the memory controllers (UMC) and data fabric (DF). */
#include <asm/cpufeature.h>
#include "rig.h"

#define SOCKETS	 2
#define CHANNELS 12

/* Both banks are pairs of MSRs: control, then counter. */
#define UMC_MSR		0xc0010800
#define UMC_COUNTERS	4 /* per channel */
#define UMC_ENABLE	BIT(31)
#define UMC_CAS		0x0a
#define UMC_ONLY_READS	1
#define UMC_ONLY_WRITES 2
#define UMC_OVERFLOW	BIT_ULL(48)

#define DF_MSR		0xc0010240
#define DF_COUNTERS	16
#define DF_ENABLE	BIT(22)
#define DF_BEATS(c)	(0x1f + 0x40 * (c))
#define DF_LOCAL_READS	0x7fe
#define DF_LOCAL_WRITES 0x7ff

#define COUNTER_MAX GENMASK_ULL(47, 0)

static u64 umc[SOCKETS][2 * CHANNELS * UMC_COUNTERS], df[SOCKETS][2 * DF_COUNTERS];

static u64 *msr(unsigned int socket, u32 index)
{
	if (index - UMC_MSR < ARRAY_SIZE(umc[0]))
		return &umc[socket][index - UMC_MSR];
	return index - DF_MSR < ARRAY_SIZE(df[0]) ? &df[socket][index - DF_MSR] : NULL;
}

/* DF counters are RDPMC 6-9 and then 16 onwards; the L3's are in between. */
static u32 rdpmc_msr(u32 index)
{
	if (index < 6 || (index >= 10 && index < 16))
		return 0;
	return DF_MSR + 1 + 2 * (index < 10 ? index - 6 : index - 12);
}

static void edit_cpuid(u32 leaf, u32 regs[4])
{
	if (leaf != 0x80000022)
		return;
	regs[0] = 1; /* PerfMonV2 */
	regs[1] = DF_COUNTERS << 10 | CHANNELS * UMC_COUNTERS << 16;
	regs[2] = GENMASK(CHANNELS - 1, 0); /* active UMCs */
	regs[3] = 0;
}

static int init(void)
{
	static const struct rig_cpu_hooks hooks = {
		.msr = msr,
		.cpuid = edit_cpuid,
		.rdpmc_msr = rdpmc_msr,
	};
	int cpu;

	/* QEMU's software CPU drops these flags, so the built-in driver gave up at boot. */
	set_cpu_cap(&boot_cpu_data, X86_FEATURE_TOPOEXT);
	set_cpu_cap(&boot_cpu_data, X86_FEATURE_PERFCTR_NB);
	set_cpu_cap(&boot_cpu_data, X86_FEATURE_PERFMON_V2);
	for_each_online_cpu(cpu)
		topology_amd_node_id(cpu) = topology_physical_package_id(cpu);
	return rig_cpu_hook(&hooks);
}

static void count(const struct rig_traffic *t)
{
	for (int n = 0; n < UMC_COUNTERS; n++) {
		u64 *pair = &umc[t->socket][2 * (t->channel * UMC_COUNTERS + n)];
		unsigned int event = pair[0] & 0xff, only = pair[0] >> 8 & 3;

		if (!(pair[0] & UMC_ENABLE) || event != UMC_CAS)
			continue;
		pair[1] += (!only || only == UMC_ONLY_READS ? t->reads : 0) +
			   (!only || only == UMC_ONLY_WRITES ? t->writes : 0);
		if (pair[1] > COUNTER_MAX) /* these saturate instead of wrapping */
			pair[1] = UMC_OVERFLOW | COUNTER_MAX;
	}
	for (int n = 0; n < DF_COUNTERS; n++) {
		u64 *pair = &df[t->socket][2 * n], ctl = pair[0];
		unsigned int event = (ctl & 0xff) | (ctl >> 32 & 0x3f) << 8;
		unsigned int umask = (ctl >> 8 & 0xff) | (ctl >> 24 & 0xf) << 8;

		if (!(ctl & DF_ENABLE) || event != DF_BEATS(t->channel))
			continue;
		pair[1] += umask == DF_LOCAL_READS ? t->reads : umask == DF_LOCAL_WRITES ? t->writes : 0;
		pair[1] &= COUNTER_MAX;
	}
}

const struct rig_machine rig_amd_zen4 = {
	.name = "amd-zen4",
	.sockets = SOCKETS,
	.channels = { [RIG_DRAM] = CHANNELS },
	.init = init,
	.count = count,
};
