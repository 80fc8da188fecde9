// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Loading this module gives the live device tree its Neural Engine.
 *
 * The nodes stay until reboot, whether or not the module does. Taking them out
 * again corrupts the kernel: apple-pmgr-pwrstate cannot remove a domain, and
 * apple-dart writes to registers that have no power.
 *
 * Nothing removes a node from a Mac's tree, so the ane_dt_*() calls hand out
 * pointers without references.
 */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>
#include <linux/of.h>
#include <linux/of_fdt.h>
#include <linux/of_platform.h>
#include <linux/platform_device.h>
#include <linux/slab.h>
#include <linux/unaligned.h>

#include "ane_graft.h"

#define FDT_TOTALSIZE_OFFSET	4

static struct device_node *borrow(struct device_node *np)
{
	of_node_put(np);
	return np;
}

const char *ane_dt_name(const struct device_node *np)
{
	return kbasename(np->full_name);
}

struct device_node *ane_dt_parent(const struct device_node *np)
{
	return borrow(of_get_parent(np));
}

struct device_node *ane_dt_next_child(const struct device_node *np, struct device_node *prev)
{
	return borrow(of_get_next_child(np, of_node_get(prev)));
}

bool ane_dt_prop_at(const struct device_node *np, int index, struct ane_dt_prop *prop)
{
	const struct property *pp;

	for_each_property_of_node(np, pp) {
		if (index--)
			continue;
		*prop = (struct ane_dt_prop){ pp->name, pp->value, pp->length };
		return true;
	}
	return false;
}

struct device_node *ane_dt_find_phandle(struct device_node *root, u32 handle)
{
	return borrow(of_find_node_by_phandle(handle));
}

static void free_prop(struct property *pp)
{
	if (pp) {
		kfree(pp->name);
		kfree(pp->value);
		kfree(pp);
	}
}

static struct property *copy_prop(const struct ane_dt_prop *prop)
{
	struct property *pp = kzalloc_obj(*pp);

	if (!pp)
		return NULL;
	pp->name = kstrdup(prop->name, GFP_KERNEL);
	pp->value = kmemdup(prop->value, prop->length, GFP_KERNEL);
	pp->length = prop->length;
	if (pp->name && pp->value)
		return pp;
	free_prop(pp);
	return NULL;
}

u32 ane_dt_make_phandle(struct device_node *np)
{
	struct device_node *other = NULL;
	struct property *pp;
	phandle highest = 0;
	__be32 value;

	if (np->phandle)
		return np->phandle;

	while ((other = of_find_all_nodes(other)))
		highest = max(highest, other->phandle);
	if (highest >= U32_MAX - 1)
		return 0;

	value = cpu_to_be32(highest + 1);
	pp = copy_prop(&(struct ane_dt_prop){ "phandle", &value, sizeof(value) });
	if (!pp || of_add_property(np, pp)) {
		free_prop(pp);
		return 0;
	}
	/* Look-ups go by this field, which adding the property does not set. */
	np->phandle = highest + 1;
	return np->phandle;
}

/* The core makes a device for a node that appears, but not for that node's children. */
static bool populate(struct device_node *np)
{
	struct platform_device *pdev;
	int err;

	if (!of_device_is_compatible(np, "simple-mfd"))
		return true;
	pdev = of_find_device_by_node(np);
	if (!pdev)
		return false;
	err = of_platform_populate(np, NULL, NULL, &pdev->dev);
	platform_device_put(pdev);
	return !err;
}

bool ane_dt_set_okay(struct device_node *np)
{
	struct of_changeset changes;
	int err;

	of_changeset_init(&changes);
	err = of_changeset_update_prop_string(&changes, np, "status", "okay");
	if (!err)
		err = of_changeset_apply(&changes);
	of_changeset_destroy(&changes);
	return !err && populate(np);
}

static int queue_prop(struct of_changeset *changes, struct device_node *np,
		      const struct ane_dt_prop *prop)
{
	struct property *pp = copy_prop(prop);

	if (!pp || of_changeset_add_property(changes, np, pp)) {
		free_prop(pp);
		return -ENOMEM;
	}
	/* Until the changeset is applied, this is how the node comes to free it. */
	pp->next = np->deadprops;
	np->deadprops = pp;
	return 0;
}

struct device_node *ane_dt_add_node(struct device_node *parent, const char *name,
				    const struct ane_dt_prop *props, int count)
{
	struct of_changeset changes;
	struct device_node *np;
	int err;

	of_changeset_init(&changes);
	np = of_changeset_create_node(&changes, parent, name);
	err = np ? 0 : -ENOMEM;
	for (int i = 0; !err && i < count; i++)
		err = queue_prop(&changes, np, &props[i]);
	if (!err)
		err = of_changeset_apply(&changes);
	of_changeset_destroy(&changes);

	/* A node that is attached keeps its first reference for ever. */
	if (np && of_node_check_flag(np, OF_DETACHED))
		of_node_put(np);
	return !err && populate(np) ? np : NULL;
}

static int __init ane_overlay_apply(const struct device_node *overlay)
{
	struct ane_graft_result result;

	if (!ane_graft(of_root, overlay, &result)) {
		pr_err("cannot describe the Neural Engine: %s\n", result.error);
		return -EINVAL;
	}
	pr_info("added %d nodes and enabled %d\n", result.added, result.enabled);
	return 0;
}

static int __init ane_overlay_init(void)
{
	for (const char *blob = ane_overlays; of_root && blob < ane_overlays_end;
	     blob += get_unaligned_be32(blob + FDT_TOTALSIZE_OFFSET)) {
		struct device_node *overlay;
		void *memory = of_fdt_unflatten_tree((const unsigned long *)blob, NULL, &overlay);
		int err = -ENODEV;

		if (!memory)
			return -ENOMEM;
		if (ane_graft_matches(of_root, overlay))
			err = ane_overlay_apply(overlay);
		kfree(memory);
		if (err != -ENODEV)
			return err;
	}

	pr_err("this is not a Mac of the M1 or M2 family\n");
	return -ENODEV;
}
module_init(ane_overlay_init);

static void __exit ane_overlay_exit(void)
{
}
module_exit(ane_overlay_exit);

/* There is no device table, so that only an explicit request loads this module. */
MODULE_SOFTDEP("pre: apple-dart");
MODULE_DESCRIPTION("Device-tree nodes for the Apple Neural Engine");
MODULE_LICENSE("Dual MIT/GPL");
