/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_H14_RING_H
#define ANE_H14_RING_H

#include "ane_h14_device.h"

int ane_h14_rings_open(struct ane_h14 *h14);
void *ane_h14_command_begin(struct ane_h14 *h14, enum h14_command_id id, size_t size);
int ane_h14_command_post(struct ane_h14 *h14);
int ane_h14_command_poll(struct ane_h14 *h14);
int ane_h14_command_run(struct ane_h14 *h14, unsigned int timeout_ms);
int ane_h14_serve_memory(struct ane_h14 *h14);
int ane_h14_serve_until_quiet(struct ane_h14 *h14);
int ane_h14_take_events(struct ane_h14 *h14);

#endif
