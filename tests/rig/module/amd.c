// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Two-socket EPYC, seen by the data fabric (DF) and, from Zen 4 on, by the memory controllers (UMC). */
#include <asm/cpufeature.h>
#include "rig.h"

#define SOCKETS	    2
#define COUNTER_MAX GENMASK_ULL(47, 0)

/* Both banks are pairs of MSRs: control, then counter. */
#define DF_MSR		 0xc0010240
#define DF_MAX_COUNTERS	 16
#define DF_ENABLE	 BIT(22)
#define DF_INSTANCE_STEP 0x40 /* between the event codes of two channels */

#define UMC_MSR	     0xc0010800
#define UMC_CHANNELS 12
#define UMC_COUNTERS 4 /* per channel */
#define UMC_ENABLE   BIT(31)
#define UMC_OVERFLOW BIT_ULL(48)

static u64 df[SOCKETS][2 * DF_MAX_COUNTERS], umc[SOCKETS][2 * UMC_CHANNELS * UMC_COUNTERS];
static unsigned int df_counters;

static u64 *df_msr(unsigned int socket, u32 index)
{
	return index - DF_MSR < 2 * df_counters ? &df[socket][index - DF_MSR] : NULL;
}

/* DF counters are RDPMC 6-9 and then 16 onwards; the L3's are in between. */
static u32 rdpmc_msr(u32 index)
{
	if (index < 6 || (index >= 10 && index < 16))
		return 0;
	return DF_MSR + 1 + 2 * (index < 10 ? index - 6 : index - 12);
}

static int init(const struct rig_cpu_hooks *hooks, unsigned int counters)
{
	int cpu;

	df_counters = counters;
	/* QEMU's software CPU drops these flags, so the built-in driver gave up at boot. */
	set_cpu_cap(&boot_cpu_data, X86_FEATURE_TOPOEXT);
	set_cpu_cap(&boot_cpu_data, X86_FEATURE_PERFCTR_NB);
	for_each_online_cpu(cpu)
		topology_amd_node_id(cpu) = topology_physical_package_id(cpu);
	return rig_cpu_hook(hooks);
}

/* `events` has channel 0's codes. */
static void count_df(const struct rig_event *events, const struct rig_traffic *t)
{
	for (int n = 0; n < df_counters; n++) {
		u64 *pair = &df[t->socket][2 * n], ctl = pair[0];
		u32 code = (ctl & 0xff) | (ctl >> 32 & 0x3f) << 8;
		u32 umask = (ctl >> 8 & 0xff) | (ctl >> 24 & 0xf) << 8;

		if (ctl & DF_ENABLE && code / DF_INSTANCE_STEP == t->channel)
			pair[1] =
				(pair[1] + rig_event_count(events, t, n, code % DF_INSTANCE_STEP, umask)) & COUNTER_MAX;
	}
}

/* ---- Zen 3: eight channels share four counters ---- */

static int zen3_init(void)
{
	static const struct rig_cpu_hooks hooks = { .msr = df_msr, .rdpmc_msr = rdpmc_msr };

	return init(&hooks, 4);
}

static void zen3_count(const struct rig_traffic *t)
{
	static const struct rig_event events[] = { { 0x07, RIG_READS, 0x30 }, { 0x07, RIG_WRITES, 0x08 }, {} };

	count_df(events, t);
}

const struct rig_machine rig_amd_zen3 = {
	.name = "amd-zen3",
	.sockets = SOCKETS,
	.channels = { [RIG_DRAM] = 8 },
	.init = zen3_init,
	.count = zen3_count,
};

/* ---- Zen 4 ---- */

/* All requests are local, so the masks for this socket (0x7..) and for either (0xf..) agree. */
static const struct rig_event zen4_df_events[] = {
	{ 0x1f, RIG_READS, .umask = 0x7fe },
	{ 0x1f, RIG_READS, .umask = 0xffe },
	{ 0x1f, RIG_WRITES, .umask = 0x7ff },
	{ 0x1f, RIG_WRITES, .umask = 0xfff },
	{},
};

/* Bit 0 of the mask stands for reads and bit 1 for writes. */
static const struct rig_event umc_events[] = {
	{ 0x05, RIG_ACTIVATES, 0x3 },
	{ 0x06, RIG_PRECHARGES, 0x3 },
	{ 0x0a, RIG_READS, 0x1 },
	{ 0x0a, RIG_WRITES, 0x2 },
	{},
};

static u64 *zen4_msr(unsigned int socket, u32 index)
{
	return index - UMC_MSR < ARRAY_SIZE(umc[0]) ? &umc[socket][index - UMC_MSR] : df_msr(socket, index);
}

static void zen4_cpuid(u32 leaf, u32 regs[4])
{
	if (leaf != 0x80000022)
		return;
	regs[0] = 1; /* PerfMonV2 */
	regs[1] = DF_MAX_COUNTERS << 10 | UMC_CHANNELS * UMC_COUNTERS << 16;
	regs[2] = GENMASK(UMC_CHANNELS - 1, 0); /* active UMCs */
	regs[3] = 0;
}

static int zen4_init(void)
{
	static const struct rig_cpu_hooks hooks = { .msr = zen4_msr, .cpuid = zen4_cpuid, .rdpmc_msr = rdpmc_msr };

	set_cpu_cap(&boot_cpu_data, X86_FEATURE_PERFMON_V2);
	return init(&hooks, DF_MAX_COUNTERS);
}

static void zen4_count(const struct rig_traffic *t)
{
	static const u8 selected_by_rdwrmask[] = { 0x3, 0x1, 0x2, 0 };

	for (int n = 0; n < UMC_COUNTERS; n++) {
		u64 *pair = &umc[t->socket][2 * (t->channel * UMC_COUNTERS + n)];

		if (!(pair[0] & UMC_ENABLE))
			continue;
		pair[1] += rig_event_count(umc_events, t, n, (u8)pair[0], selected_by_rdwrmask[pair[0] >> 8 & 3]);
		if (pair[1] > COUNTER_MAX) /* these saturate instead of wrapping */
			pair[1] = UMC_OVERFLOW | COUNTER_MAX;
	}
	count_df(zen4_df_events, t);
}

const struct rig_machine rig_amd_zen4 = {
	.name = "amd-zen4",
	.sockets = SOCKETS,
	.channels = { [RIG_DRAM] = UMC_CHANNELS },
	.init = zen4_init,
	.count = zen4_count,
};
