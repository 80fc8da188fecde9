// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * What must hold before an M2's engine is touched: every domain on and, on T8112,
 * a gate open. Otherwise the machine hangs.
 */

#include <linux/bitfield.h>
#include <linux/iopoll.h>
#include <linux/pm_domain.h>

#include "ane_h14_power.h"
#include "ane_h14_regs.h"
#include "ane_trace.h"

#define H14_GATE_DOMAIN		"ane_sys_cpu"
#define H14_GATE_POLL_US	10
#define H14_GATE_TIMEOUT_US	(100 * USEC_PER_MSEC)

static u32 ane_h14_gate_read(struct ane_h14 *h14)
{
	u32 value = readl(h14->set + SET_GATE);

	trace_ane_power_read("set", SET_GATE, value);
	return value;
}

static void ane_h14_gate_write(struct ane_h14 *h14, u32 position)
{
	trace_ane_power_write("set", SET_GATE, position);
	writel(position, h14->set + SET_GATE);
}

static int ane_h14_gate_move(struct ane_h14 *h14, u32 position)
{
	u32 value;
	int ret;

	ane_h14_gate_write(h14, position);
	ret = readl_poll_timeout_atomic(h14->set + SET_GATE, value,
					(value & SET_GATE_CLOSED) == position,
					H14_GATE_POLL_US, H14_GATE_TIMEOUT_US);
	trace_ane_power_read("set", SET_GATE, value);

	return ret;
}

static int ane_h14_gate_open(struct ane_h14 *h14)
{
	u32 value = ane_h14_gate_read(h14);
	int ret;

	if (!(value & SET_GATE_CLOSED))
		return 0;
	if (value != SET_GATE_CLOSED)
		return -EIO;

	ret = ane_h14_gate_move(h14, 0);
	if (ret)
		ane_h14_gate_write(h14, SET_GATE_CLOSED);

	return ret;
}

/* The gate opens once ane_sys is on and before the coprocessor's domain is, and closes likewise. */
int ane_h14_gate_event(struct ane_device *ane, const char *label, unsigned long event)
{
	struct ane_h14 *h14 = ane->priv;
	int ret = 0;

	if (!h14->set || strcmp(label, H14_GATE_DOMAIN))
		return 0;

	if (event == GENPD_NOTIFY_PRE_ON)
		ret = ane_h14_gate_open(h14);
	else if (event == GENPD_NOTIFY_OFF)
		ret = ane_h14_gate_move(h14, SET_GATE_CLOSED);

	if (ret)
		dev_err(ane->dev, "the power gate does not move\n");

	return ret;
}

/* Asks the hardware, since genpd takes a domain's word for it at boot. */
bool ane_h14_powered(struct ane_h14 *h14)
{
	struct ane_pm *pm = &h14->ane->pm;

	for (unsigned int i = 0; i < pm->list->num_pds; i++) {
		u32 offset = pm->domains[i].offset;
		u32 value;

		if (offset > h14->pmgr_size - sizeof(u32))
			return false;

		value = readl(h14->pmgr + offset);
		trace_ane_power_read("pmgr", offset, value);
		if (FIELD_GET(PMGR_ACTUAL, value) != PMGR_ACTUAL_ON)
			return false;
	}

	return !h14->set || !(ane_h14_gate_read(h14) & SET_GATE_CLOSED);
}
