/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_QUEUE_H
#define ANE_QUEUE_H

#include <linux/types.h>

struct ane_device;
struct ane_job;

int ane_queue_init(struct ane_device *ane);
int ane_queue_submit(struct ane_job *job, u32 flags);

#endif
