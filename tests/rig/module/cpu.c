// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * MSRs, RDPMC and CPUID for kernel code, /dev/cpu/N/msr included. A kernel with
 * CONFIG_PARAVIRT_XXL sends each of these instructions through one function, named in pv_ops.
 * A kprobe on that function's first instruction redirects the call to a replacement here.
 */
#include <linux/kprobes.h>
#include <asm/paravirt.h>
#include "rig.h"

static const struct rig_cpu_hooks *hooks;

static unsigned int this_socket(void)
{
	return topology_physical_package_id(raw_smp_processor_id());
}

static u64 model_read_msr(u32 index)
{
	return READ_ONCE(*hooks->msr(this_socket(), index));
}

static u64 model_read_msr_safe(u32 index, int *err)
{
	*err = 0;
	return model_read_msr(index);
}

static int model_write_msr(u32 index, u32 low, u32 high)
{
	unsigned long flags;

	raw_spin_lock_irqsave(&rig_lock, flags);
	*hooks->msr(this_socket(), index) = (u64)high << 32 | low;
	if (hooks->msr_written)
		hooks->msr_written(this_socket(), index);
	raw_spin_unlock_irqrestore(&rig_lock, flags);
	return 0;
}

static u64 model_read_pmc(u32 index)
{
	u32 msr = hooks->rdpmc_msr(index);

	return hooks->msr(this_socket(), msr) ? model_read_msr(msr) : 0;
}

static void model_cpuid(u32 *eax, u32 *ebx, u32 *ecx, u32 *edx)
{
	u32 leaf = *eax, regs[4];

	asm volatile("cpuid" : "=a"(regs[0]), "=b"(regs[1]), "=c"(regs[2]), "=d"(regs[3]) : "a"(leaf), "c"(*ecx));
	hooks->cpuid(leaf, regs);
	*eax = regs[0];
	*ebx = regs[1];
	*ecx = regs[2];
	*edx = regs[3];
}

struct detour {
	struct kprobe probe;
	void *replacement;
	bool is_msr;
};

static int redirect(struct kprobe *probe, struct pt_regs *regs)
{
	struct detour *detour = container_of(probe, struct detour, probe);

	if (detour->is_msr && !hooks->msr(this_socket(), regs->di))
		return 0;
	regs->ip = (unsigned long)detour->replacement;
	return 1;
}

/* Having a post handler stops the probe from being optimised; that would ignore the new ip. */
static void keep_unoptimised(struct kprobe *probe, struct pt_regs *regs, unsigned long flags)
{
}

static int add_detour(void *function, void *replacement, bool is_msr)
{
	struct detour *detour = kzalloc(sizeof(*detour), GFP_KERNEL | __GFP_NOFAIL);

	detour->probe.addr = function;
	detour->probe.pre_handler = redirect;
	detour->probe.post_handler = keep_unoptimised;
	detour->replacement = replacement;
	detour->is_msr = is_msr;
	return register_kprobe(&detour->probe);
}

int rig_cpu_hook(const struct rig_cpu_hooks *machine_hooks)
{
	int err;

	hooks = machine_hooks;
	err = add_detour(pv_ops.cpu.read_msr, model_read_msr, true)		      ?:
		      add_detour(pv_ops.cpu.read_msr_safe, model_read_msr_safe, true) ?:
		      add_detour(pv_ops.cpu.write_msr, model_write_msr, true)	      ?:
		      add_detour(pv_ops.cpu.write_msr_safe, model_write_msr, true);
	if (!err && hooks->rdpmc_msr)
		err = add_detour(pv_ops.cpu.read_pmc, model_read_pmc, false);
	if (!err && hooks->cpuid)
		err = add_detour(pv_ops.cpu.cpuid, model_cpuid, false);
	return err;
}
