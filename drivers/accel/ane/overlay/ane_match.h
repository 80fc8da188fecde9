/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Which node of a tree stands for which of an overlay. */
#ifndef ANE_MATCH_H
#define ANE_MATCH_H

#include "ane_props.h"

/**
 * struct ane_match - A tree, and the overlay for its chip
 * @root: The tree.
 * @overlay: The overlay.
 * @engine: The overlay's engine.
 * @fragment: The overlay's fragment that holds @engine.
 * @bus: The tree's node that holds the engine, the AIC and the syscons, or NULL.
 */
struct ane_match {
	struct device_node *root;
	const struct device_node *overlay;
	const struct device_node *engine;
	const struct device_node *fragment;
	struct device_node *bus;
};

struct ane_match ane_match_init(struct device_node *root, const struct device_node *overlay);

bool ane_match_is_engine(const struct device_node *np);
/* The address of a power state's word, in the tree or in the overlay. */
__u64 ane_match_word(const struct device_node *state);

/* All that follow return NULL if there is none. */

/* The label of the overlay's node @ours, which it has if it is a power state. */
const char *ane_match_label(const struct device_node *ours);
struct device_node *ane_match_state(const struct ane_match *m, const char *label);
struct device_node *ane_match_target(const struct ane_match *m, const struct device_node *fragment);
/* The tree's node for the overlay's engine that comes after @prev, or the first. */
struct device_node *ane_match_engine(const struct ane_match *m, struct device_node *prev);
/* Stands in for __symbols__, for the two kinds of label that the overlays use. */
struct device_node *ane_match_symbol(const struct ane_match *m, const char *symbol);
/* The tree's own node for the hardware that the overlay's node @ours describes. */
struct device_node *ane_match_twin(const struct ane_match *m, const struct device_node *ours);
/* The label that a cell of the overlay's node @ours refers to, if that is outside the overlay. */
const char *ane_match_external(const struct ane_match *m, const struct device_node *ours,
			       const char *property, int index);

#endif
