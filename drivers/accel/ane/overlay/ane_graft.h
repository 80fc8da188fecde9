/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Grafting an overlay of dts/ onto a Mac's device tree.
 *
 * The stock ways of applying an overlay do not serve: these trees have no
 * __symbols__, some of the nodes that we refer to have no phandle, and any of
 * the nodes that we add may be there already.
 *
 * ane_graft.c, ane_match.c and ane_wiring.c are built both into ane_overlay.ko,
 * for the live tree, and into anectl. Each of those supplies struct device_node
 * and the ane_dt_*() calls.
 */
#ifndef ANE_GRAFT_H
#define ANE_GRAFT_H

#include <linux/types.h>

struct device_node;

struct ane_dt_prop {
	const char *name;
	const void *value;
	int length;
};

/* The overlays of all chips, end to end, each padded to a multiple of 8 bytes. */
extern const char ane_overlays[], ane_overlays_end[];

const char *ane_dt_name(const struct device_node *np);
struct device_node *ane_dt_parent(const struct device_node *np);
/* The child after @prev, or the first if @prev is NULL. */
struct device_node *ane_dt_next_child(const struct device_node *np, struct device_node *prev);
/* False if the node has no more than @index properties. */
bool ane_dt_prop_at(const struct device_node *np, int index, struct ane_dt_prop *prop);
struct device_node *ane_dt_find_phandle(struct device_node *root, __u32 phandle);

/* These three change the tree, and return 0 or NULL if they cannot. */

/* The node's phandle. One that has none is given one. */
__u32 ane_dt_make_phandle(struct device_node *np);
bool ane_dt_set_okay(struct device_node *np);
struct device_node *ane_dt_add_node(struct device_node *parent, const char *name,
				    const struct ane_dt_prop *props, int count);

/**
 * struct ane_graft_result - What ane_graft() did
 * @added: Nodes that it added.
 * @enabled: Disabled nodes that it enabled.
 * @error: Why it failed.
 */
struct ane_graft_result {
	int added;
	int enabled;
	char error[192];
};

/* Whether @overlay is for the chip that @root describes. */
bool ane_graft_matches(const struct device_node *root, const struct device_node *overlay);

/* The tree's own node for the engine that @overlay describes, or NULL. */
struct device_node *ane_graft_find_engine(struct device_node *root,
					  const struct device_node *overlay);

/* Checks every reference, and the wiring of the nodes that the tree already has. */
bool ane_graft_check(struct device_node *root, const struct device_node *overlay,
		     struct ane_graft_result *result);

/*
 * Gives the tree an enabled engine. Those checks come before the first change,
 * so only a lack of memory leaves a part undone, which a second call completes.
 * Suppliers are added or enabled before their consumers.
 */
bool ane_graft(struct device_node *root, const struct device_node *overlay,
	       struct ane_graft_result *result);

#endif
