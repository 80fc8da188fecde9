/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_H14_WIPE_H
#define ANE_H14_WIPE_H

#include "ane_chain.h"

/*
 * A program that overwrites all that a job can leave in an M2's engine. Its input
 * must hold zeros, and its output is of no use. Sizes are in bytes.
 */
#define ANE_H14_WIPE_CHAIN_SIZE		0x800
#define ANE_H14_WIPE_CONSTANTS_SIZE	0x100880
#define ANE_H14_WIPE_INPUT_TILE		4
#define ANE_H14_WIPE_INPUT_SIZE		0x100000
#define ANE_H14_WIPE_OUTPUT_TILE	5
#define ANE_H14_WIPE_OUTPUT_SIZE	0x100000

/* Each takes zeroed memory of the size above. The chain is then checked like any other. */
void ane_h14_write_wipe(struct ane_chain *chain);
void ane_h14_write_wipe_constants(void *constants);

#endif
