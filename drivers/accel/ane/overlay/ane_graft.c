// SPDX-License-Identifier: GPL-2.0-only OR MIT

#ifdef __KERNEL__
#include <linux/sprintf.h>
#include <linux/string.h>
#include <asm/byteorder.h>
#else
#include <endian.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#define be32_to_cpu be32toh
#define cpu_to_be32 htobe32
#define __printf(a, b)
#endif

#include "ane_graft.h"

/* Limits on our own overlays. */
#define MAX_PHANDLES	24
#define MAX_PROPS	12
#define MAX_REF_CELLS	24
#define MAX_PATH	128

/* Limits on the search for suppliers, which end it in a tree that has a loop. */
#define MAX_DEPTH	32
#define MAX_VISITS	8192

/* An engine's registers all lie in one aligned aperture of 32 MiB. */
#define APERTURE_SHIFT	25

/* An unresolved reference, as dtc writes it. */
#define PHANDLE_EXTERNAL 0xffffffff

/**
 * struct graft - One pass over an overlay
 * @root: The tree.
 * @overlay: The overlay.
 * @bus: The node of the tree that holds the engine, the AIC and the syscons.
 * @commit: Change the tree. The first pass only checks.
 * @visits: Nodes that enable() has visited.
 * @seen: By the overlay's phandle: that node has been grafted.
 * @nodes: By the overlay's phandle: the tree's node, if it has one yet.
 * @path: The overlay's node in hand, as __fixups__ names it.
 * @props: That node's properties.
 * @cells: The values of those that hold references.
 * @result: For the caller.
 */
struct graft {
	struct device_node *root;
	const struct device_node *overlay;
	struct device_node *bus;
	bool commit;
	int visits;
	bool seen[MAX_PHANDLES];
	struct device_node *nodes[MAX_PHANDLES];
	char path[MAX_PATH];
	struct ane_dt_prop props[MAX_PROPS];
	__be32 cells[MAX_REF_CELLS];
	struct ane_graft_result *result;
};

static __printf(2, 3) bool fail(struct graft *g, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(g->result->error, sizeof(g->result->error), format, args);
	va_end(args);
	return false;
}

/* A property that is absent, like one of a node that is, has no bytes. */
static struct ane_dt_prop get_prop(const struct device_node *np, const char *name)
{
	struct ane_dt_prop prop;

	for (int i = 0; np && ane_dt_prop_at(np, i, &prop); i++)
		if (!strcmp(prop.name, name))
			return prop;
	return (struct ane_dt_prop){ .name = name };
}

static __u32 cell(struct ane_dt_prop prop, int index)
{
	__be32 value = 0;

	if (index < prop.length / 4)
		memcpy(&value, (const char *)prop.value + 4 * index, 4);
	return be32_to_cpu(value);
}

static const char *next_string(struct ane_dt_prop prop, const char *prev)
{
	const char *start = prop.value;
	int offset = prev ? prev - start + (int)strlen(prev) + 1 : 0;

	if (offset >= prop.length || !memchr(start + offset, 0, prop.length - offset))
		return NULL;
	return start + offset;
}

static bool has_string(struct ane_dt_prop prop, const char *string)
{
	for (const char *s = NULL; string && (s = next_string(prop, s));)
		if (!strcmp(s, string))
			return true;
	return false;
}

static const char *get_string(const struct device_node *np, const char *name)
{
	return next_string(get_prop(np, name), NULL);
}

static bool starts_with(const char *string, const char *prefix)
{
	return !strncmp(string, prefix, strlen(prefix));
}

static struct device_node *find_child(const struct device_node *np, const char *name, size_t length)
{
	if (!np)
		return NULL;
	for (struct device_node *child = NULL; (child = ane_dt_next_child(np, child));)
		if (!strncmp(ane_dt_name(child), name, length) && !ane_dt_name(child)[length])
			return child;
	return NULL;
}

static struct device_node *get_child(const struct device_node *np, const char *name)
{
	return find_child(np, name, strlen(name));
}

static struct device_node *find_target(struct device_node *root, const struct device_node *fragment)
{
	const char *path = get_string(fragment, "target-path");
	struct device_node *np = path ? root : NULL;

	while (np && *path == '/') {
		size_t length = strcspn(++path, "/");

		np = find_child(np, path, length);
		path += length;
	}
	return np;
}

static bool is_engine(const struct device_node *np)
{
	struct ane_dt_prop compatible = get_prop(np, "compatible");

	for (const char *s = NULL; (s = next_string(compatible, s));)
		if (starts_with(s, "apple,") && !strcmp(s + strlen(s) - 4, "-ane"))
			return true;
	return has_string(compatible, "apple,ane");
}

static __u64 aperture(const struct device_node *engine)
{
	struct ane_dt_prop reg = get_prop(engine, "reg");

	return ((__u64)cell(reg, 0) << 32 | cell(reg, 1)) >> APERTURE_SHIFT;
}

/* The overlay's engine, and the fragment that holds it. */
static struct device_node *overlay_engine(const struct device_node *overlay,
					  struct device_node **holder)
{
	for (struct device_node *frag = NULL; (frag = ane_dt_next_child(overlay, frag));) {
		struct device_node *body = get_child(frag, "__overlay__");

		if (!body)
			continue;
		for (struct device_node *np = NULL; (np = ane_dt_next_child(body, np));) {
			*holder = frag;
			if (is_engine(np))
				return np;
		}
	}
	return NULL;
}

struct device_node *ane_graft_find_engine(struct device_node *root,
					  const struct device_node *overlay)
{
	struct device_node *fragment = NULL;
	struct device_node *ours = overlay_engine(overlay, &fragment);
	struct device_node *bus = find_target(root, fragment);

	if (!bus)
		return NULL;
	/* Some trees also describe an engine that shipping chips lack. */
	for (struct device_node *np = NULL; (np = ane_dt_next_child(bus, np));)
		if (is_engine(np) && aperture(np) == aperture(ours))
			return np;
	return NULL;
}

bool ane_graft_matches(const struct device_node *root, const struct device_node *overlay)
{
	return has_string(get_prop(root, "compatible"), get_string(overlay, "compatible"));
}

static struct device_node *find_power_state(struct graft *g, const char *label)
{
	for (struct device_node *syscon = NULL; (syscon = ane_dt_next_child(g->bus, syscon));) {
		if (!starts_with(ane_dt_name(syscon), "power-management@"))
			continue;
		for (struct device_node *state = NULL; (state = ane_dt_next_child(syscon, state));)
			if (has_string(get_prop(state, "label"), label))
				return state;
	}
	return NULL;
}

/* Stands in for __symbols__, for the two kinds of label that the overlays use. */
static struct device_node *find_symbol(struct graft *g, const char *symbol)
{
	if (starts_with(symbol, "ps_"))
		return find_power_state(g, symbol + strlen("ps_"));
	for (struct device_node *np = NULL; (np = ane_dt_next_child(g->bus, np));)
		if (!strcmp(symbol, "aic") && starts_with(ane_dt_name(np), "interrupt-controller@"))
			return np;
	return NULL;
}

/* The tree's own node for the hardware that @source describes. */
static struct device_node *find_twin(struct graft *g, struct device_node *parent,
				     const struct device_node *source)
{
	struct device_node *state = find_power_state(g, get_string(source, "label"));
	const char *address = strchr(ane_dt_name(source), '@');

	if (state || !parent || !address)
		return state;
	for (struct device_node *np = NULL; (np = ane_dt_next_child(parent, np));) {
		const char *other = strchr(ane_dt_name(np), '@');

		if (other && !strcmp(other, address))
			return np;
	}
	return NULL;
}

static bool enable(struct graft *g, struct device_node *np, int depth);

static bool enable_suppliers(struct graft *g, struct device_node *np, const char *name,
			     const char *cells_name, int depth)
{
	struct ane_dt_prop list = get_prop(np, name);

	for (int i = 0; 4 * i < list.length;) {
		struct device_node *supplier = ane_dt_find_phandle(g->root, cell(list, i++));
		struct ane_dt_prop cells = get_prop(supplier, cells_name);

		if (cells.length != 4 || cell(cells, 0) > (__u32)(list.length / 4 - i))
			return fail(g, "%s of %s refers to no provider", name, ane_dt_name(np));
		if (!enable(g, supplier, depth + 1))
			return false;
		i += cell(cells, 0);
	}
	return true;
}

/* Enables a node of the tree, after all that it needs. */
static bool enable(struct graft *g, struct device_node *np, int depth)
{
	struct device_node *parent = ane_dt_parent(np);
	struct ane_dt_prop status = get_prop(np, "status");

	if (depth > MAX_DEPTH || ++g->visits > MAX_VISITS)
		return fail(g, "the suppliers of %s form a loop", ane_dt_name(np));
	if ((parent && !enable(g, parent, depth + 1)) ||
	    !enable_suppliers(g, np, "power-domains", "#power-domain-cells", depth) ||
	    !enable_suppliers(g, np, "iommus", "#iommu-cells", depth))
		return false;

	if (!status.length || has_string(status, "okay") || has_string(status, "ok"))
		return true;
	/* "reserved" and "fail" say that the hardware is not ours to use. */
	if (!has_string(status, "disabled"))
		return fail(g, "%s is marked as reserved or faulty", ane_dt_name(np));
	if (!g->commit)
		return true;
	g->result->enabled++;
	return ane_dt_set_okay(np) || fail(g, "cannot set the status of %s", ane_dt_name(np));
}

/* The label that a cell of the node in hand refers to, if it is outside the overlay. */
static const char *external_symbol(struct graft *g, const char *prop_name, int index)
{
	struct device_node *fixups = get_child(g->overlay, "__fixups__");
	struct ane_dt_prop fixup;
	char place[MAX_PATH + 48];

	snprintf(place, sizeof(place), "%s:%s:%d", g->path, prop_name, 4 * index);
	for (int i = 0; fixups && ane_dt_prop_at(fixups, i, &fixup); i++)
		if (has_string(fixup, place))
			return fixup.name;
	return NULL;
}

static bool is_local(struct ane_dt_prop offsets, int index)
{
	for (int i = 0; i < offsets.length / 4; i++)
		if (cell(offsets, i) == 4U * index)
			return true;
	return false;
}

/* Points @prop at a copy, in which each reference is to a node of the tree. */
static bool resolve(struct graft *g, struct ane_dt_prop *prop, const struct device_node *local,
		    int *used)
{
	const struct ane_dt_prop source = *prop;
	__be32 *copy = g->cells + *used;
	int count = source.length / 4;

	for (int i = 0; i < count; i++) {
		__u32 phandle = cell(source, i);
		const char *symbol = NULL;
		struct device_node *np;

		if (phandle == PHANDLE_EXTERNAL)
			symbol = external_symbol(g, source.name, i);
		if (symbol) {
			np = find_symbol(g, symbol);
			if (!np)
				return fail(g, "the tree has no node for &%s", symbol);
			if (!enable(g, np, 0))
				return false;
		} else if (is_local(get_prop(local, source.name), i)) {
			if (phandle >= MAX_PHANDLES || !g->seen[phandle])
				return fail(g, "%s comes before its supplier", g->path);
			np = g->nodes[phandle];
		} else {
			continue;
		}

		if (prop->value != copy) {
			*used += count;
			if (*used > MAX_REF_CELLS)
				return fail(g, "%s has too many references", g->path);
			prop->value = memcpy(copy, source.value, 4 * count);
		}
		if (g->commit) {
			copy[i] = cpu_to_be32(ane_dt_make_phandle(np));
			if (!copy[i])
				return fail(g, "cannot give %s a phandle", ane_dt_name(np));
		}
	}
	return true;
}

static bool add_node(struct graft *g, struct device_node *parent, const struct device_node *source,
		     const struct device_node *local, struct device_node **added)
{
	struct ane_dt_prop prop;
	int count = 0, used = 0;

	for (int i = 0; ane_dt_prop_at(source, i, &prop); i++) {
		if (!strcmp(prop.name, "phandle"))
			continue;
		if (count == MAX_PROPS)
			return fail(g, "%s has too many properties", g->path);
		if (!resolve(g, &prop, local, &used))
			return false;
		g->props[count++] = prop;
	}
	if (!g->commit)
		return true;

	g->result->added++;
	*added = ane_dt_add_node(parent, ane_dt_name(source), g->props, count);
	return *added || fail(g, "cannot add %s", ane_dt_name(source));
}

/* A syscon is not, if the tree has all its power states in another. */
static bool is_needed(struct graft *g, const struct device_node *source)
{
	for (struct device_node *child = NULL; (child = ane_dt_next_child(source, child));)
		if (!find_twin(g, NULL, child))
			return true;
	return !ane_dt_next_child(source, NULL);
}

/* @local is the node of __local_fixups__ that mirrors @holder, or NULL. */
static bool graft_children(struct graft *g, struct device_node *parent,
			   const struct device_node *holder, const struct device_node *local)
{
	size_t end = strlen(g->path);

	for (struct device_node *source = NULL; (source = ane_dt_next_child(holder, source));) {
		struct device_node *mirror = get_child(local, ane_dt_name(source));
		struct device_node *np = find_twin(g, parent, source);
		__u32 phandle = cell(get_prop(source, "phandle"), 0);

		snprintf(g->path + end, sizeof(g->path) - end, "/%s", ane_dt_name(source));
		if (phandle >= MAX_PHANDLES)
			return fail(g, "the overlay has too many labels");

		if (np && is_engine(source))
			return fail(g, "%s has the engine's address", ane_dt_name(np));
		if (np && !enable(g, np, 0))
			return false;
		if (!np && is_needed(g, source) && !add_node(g, parent, source, mirror, &np))
			return false;

		g->seen[phandle] = true;
		g->nodes[phandle] = np;
		if (!graft_children(g, np, source, mirror))
			return false;
	}
	return true;
}

static bool graft_pass(struct graft *g)
{
	struct device_node *engine = ane_graft_find_engine(g->root, g->overlay);
	struct device_node *local = get_child(g->overlay, "__local_fixups__");
	struct device_node *holder = NULL;

	if (engine)
		return enable(g, engine, 0);

	overlay_engine(g->overlay, &holder);
	g->bus = find_target(g->root, holder);

	for (struct device_node *frag = NULL; (frag = ane_dt_next_child(g->overlay, frag));) {
		const char *name = ane_dt_name(frag);
		struct device_node *body = get_child(frag, "__overlay__");
		struct device_node *mirror = get_child(get_child(local, name), "__overlay__");
		struct device_node *target = find_target(g->root, frag);

		if (!body)
			continue;
		if (!target || !g->bus)
			return fail(g, "the tree has no %s",
				    get_string(target ? holder : frag, "target-path"));

		snprintf(g->path, sizeof(g->path), "/%s/__overlay__", name);
		if (!enable(g, target, 0) || !graft_children(g, target, body, mirror))
			return false;
	}
	return true;
}

bool ane_graft(struct device_node *root, const struct device_node *overlay,
	       struct ane_graft_result *result)
{
	struct graft g = { .root = root, .overlay = overlay, .result = result };

	memset(result, 0, sizeof(*result));
	if (!graft_pass(&g))
		return false;

	g.commit = true;
	g.visits = 0;
	return graft_pass(&g);
}
