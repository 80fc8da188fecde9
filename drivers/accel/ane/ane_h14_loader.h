/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_H14_LOADER_H
#define ANE_H14_LOADER_H

#include "ane_h14_device.h"

struct ane_program;

int ane_h14_loader_init(struct ane_h14 *h14);
void ane_h14_loader_flush(struct ane_h14 *h14);
int ane_h14_install(struct ane_program *program);
void ane_h14_withdraw(struct ane_program *program);
void ane_h14_await_withdrawals(struct ane_device *ane, long timeout);
void ane_h14_retry_withdrawals(struct ane_h14 *h14);

#endif
