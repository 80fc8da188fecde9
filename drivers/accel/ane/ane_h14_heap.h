/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_H14_HEAP_H
#define ANE_H14_HEAP_H

#include "ane_h14_device.h"

struct ane_mapping *ane_h14_new_buffer(struct ane_h14 *h14, size_t size);
int ane_h14_ensure_buffer(struct ane_h14 *h14, struct ane_mapping **mapping, size_t size);

int ane_h14_heap_init(struct ane_h14 *h14);
int ane_h14_heap_fill(struct ane_h14 *h14);
void ane_h14_heap_await(struct ane_h14 *h14);
int ane_h14_heap_alloc(struct ane_h14 *h14, u64 size, u32 *address);
void ane_h14_heap_free(struct ane_h14 *h14, u64 address);
void *ane_h14_heap_find(struct ane_h14 *h14, u64 address, u64 size);
void ane_h14_heap_reset(struct ane_h14 *h14);
void ane_h14_heap_fini(struct ane_h14 *h14, void (*release)(struct ane_mapping *mapping));

#endif
