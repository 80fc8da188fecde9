/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_H14_CALL_H
#define ANE_H14_CALL_H

#include "ane_h14_device.h"

struct ane_binding;
struct ane_program;

void ane_h14_call_start(struct ane_program *program, const struct ane_binding *bindings);
int ane_h14_call_poll(struct ane_h14 *h14);
bool ane_h14_call_went_wrong(struct ane_h14 *h14);
void ane_h14_call_end(struct ane_h14 *h14);

#endif
