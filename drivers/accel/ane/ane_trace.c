// SPDX-License-Identifier: GPL-2.0-only OR MIT

#ifndef __CHECKER__
#define CREATE_TRACE_POINTS
#endif
#include "ane_trace.h"

/* Out of line, so that a register access is small enough to be inlined itself. */
void ane_trace_reg_read(u32 reg, u32 value)
{
	trace_ane_reg_read(reg, value);
}

void ane_trace_reg_write(u32 reg, u32 value)
{
	trace_ane_reg_write(reg, value);
}
