// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* How injected traffic advances counters. */
#include "rig.h"

#define EDGE_INVERT_THRESHOLD (BIT(18) | GENMASK(31, 23))

u64 rig_share(u64 lines, u32 all, u32 selected)
{
	unsigned int parts = hweight32(all);
	u64 sum;

	if (!parts)
		return 0;
	sum = lines / parts * hweight32(all & selected);
	/* The remainder goes to the lowest sub-event. */
	return selected & all & -all ? sum + lines % parts : sum;
}

u64 rig_event_count(const struct rig_event *events, const struct rig_traffic *t, int n, u32 code, u64 umask)
{
	u64 sum = 0;

	for (const struct rig_event *event = events; event->code; event++) {
		u64 amount = t->amount[event->kind];

		if (event->code != code || event->tier != t->tier || (event->umask && event->umask != umask) ||
		    (event->counters && !(event->counters & BIT(n))))
			continue;
		if (event->quarters)
			amount = rig_share(amount, 0xf, event->quarters);
		if (event->parts)
			amount = rig_share(amount, event->parts, umask);
		if (event->lanes)
			amount = rig_share(amount, event->lanes, umask);
		sum += amount * (event->factor ?: 1);
	}
	return sum;
}

void rig_add_mmio(void __iomem *counter, u64 n, unsigned int bits)
{
	if (!n) /* writing the old value back could undo a driver's write */
		return;
	if (bits <= 32)
		writel(readl(counter) + n, counter);
	else
		writeq((readq(counter) + n) & GENMASK_ULL(bits - 1, 0), counter);
}

void rig_box_count(const struct rig_box *box, void __iomem *registers, const struct rig_traffic *t)
{
	if (readl(registers + box->box_ctl) & box->freeze)
		return;
	for (int n = 0; n < box->counters; n++) {
		void __iomem *control = registers + box->ctl + n * box->ctl_size;
		u64 ctl = box->ctl_size == 8 ? readq(control) : readl(control);
		u64 umask = ctl >> 32 << 8 | (u8)(ctl >> 8);

		if ((ctl & box->enable) == box->enable && !(ctl & (EDGE_INVERT_THRESHOLD | box->filters)))
			rig_add_mmio(registers + box->ctr + 8 * n, rig_event_count(box->events, t, n, (u8)ctl, umask),
				     box->bits);
	}
}
