// SPDX-License-Identifier: GPL-2.0-only OR MIT

#include "ane_wiring.h"

/* Limits on our own overlays. */
#define MAX_PHANDLES	24
#define MAX_PROPS	12
#define MAX_REF_CELLS	24

/* Limits on the search for suppliers, which end it in a tree that has a loop. */
#define MAX_DEPTH	32
#define MAX_VISITS	8192

/**
 * struct graft - One pass over an overlay
 * @m: The tree and the overlay.
 * @commit: Change the tree. The first pass only checks.
 * @visits: Nodes that enable() has visited.
 * @seen: By the overlay's phandle: that node has been grafted.
 * @nodes: By the overlay's phandle: the tree's node, if it has one yet.
 * @props: The properties of the overlay's node in hand.
 * @cells: The values of those that hold references.
 * @result: For the caller.
 */
struct graft {
	struct ane_match m;
	bool commit;
	int visits;
	bool seen[MAX_PHANDLES];
	struct device_node *nodes[MAX_PHANDLES];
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

struct device_node *ane_graft_find_engine(struct device_node *root,
					  const struct device_node *overlay)
{
	struct ane_match m = ane_match_init(root, overlay);

	return ane_match_engine(&m, NULL);
}

bool ane_graft_matches(const struct device_node *root, const struct device_node *overlay)
{
	return has_string(get_prop(root, "compatible"), get_string(overlay, "compatible"));
}

static bool enable(struct graft *g, struct device_node *np, int depth);

static bool enable_suppliers(struct graft *g, struct device_node *np, const char *name,
			     const char *cells_name, int depth)
{
	struct ane_dt_prop list = get_prop(np, name);

	for (int i = 0; 4 * i < list.length;) {
		struct device_node *supplier = ane_dt_find_phandle(g->m.root, cell(list, i++));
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

static bool is_local(struct ane_dt_prop offsets, int index)
{
	for (int i = 0; i < offsets.length / 4; i++)
		if (cell(offsets, i) == 4U * index)
			return true;
	return false;
}

/* Points @prop at a copy, in which each reference is to a node of the tree. */
static bool resolve(struct graft *g, const struct device_node *ours, struct ane_dt_prop *prop,
		    const struct device_node *local, int *used)
{
	const struct ane_dt_prop source = *prop;
	__be32 *copy = g->cells + *used;
	int count = source.length / 4;

	for (int i = 0; i < count; i++) {
		__u32 phandle = cell(source, i);
		const char *symbol = ane_match_external(&g->m, ours, source.name, i);
		struct device_node *np;

		if (symbol) {
			np = ane_match_symbol(&g->m, symbol);
			if (!np)
				return fail(g, "the tree has no node for &%s", symbol);
			if (!enable(g, np, 0))
				return false;
		} else if (is_local(get_prop(local, source.name), i)) {
			if (phandle >= MAX_PHANDLES || !g->seen[phandle])
				return fail(g, "%s comes before its supplier", ane_dt_name(ours));
			np = g->nodes[phandle];
		} else {
			continue;
		}

		if (prop->value != copy) {
			*used += count;
			if (*used > MAX_REF_CELLS)
				return fail(g, "%s has too many references", ane_dt_name(ours));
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
			return fail(g, "%s has too many properties", ane_dt_name(source));
		if (!resolve(g, source, &prop, local, &used))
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
		if (!ane_match_twin(&g->m, child))
			return true;
	return !ane_dt_next_child(source, NULL);
}

/* @local is the node of __local_fixups__ that mirrors @holder, or NULL. */
static bool graft_children(struct graft *g, struct device_node *parent,
			   const struct device_node *holder, const struct device_node *local)
{
	for (struct device_node *source = NULL; (source = ane_dt_next_child(holder, source));) {
		struct device_node *mirror = get_child(local, ane_dt_name(source));
		struct device_node *np = ane_match_twin(&g->m, source);
		__u32 phandle = cell(get_prop(source, "phandle"), 0);

		if (phandle >= MAX_PHANDLES)
			return fail(g, "the overlay has too many labels");

		if (np && source == g->m.engine)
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
	struct device_node *local = get_child(g->m.overlay, "__local_fixups__");
	struct device_node *engine = ane_match_engine(&g->m, NULL);

	g->visits = 0;
	if (engine)
		return enable(g, engine, 0);

	for (struct device_node *frag = NULL; (frag = ane_dt_next_child(g->m.overlay, frag));) {
		struct device_node *body = get_child(frag, "__overlay__");
		struct device_node *mirror = get_child(local, ane_dt_name(frag));
		struct device_node *target = ane_match_target(&g->m, frag);

		if (!body)
			continue;
		if (!target || !g->m.bus)
			return fail(g, "the tree has no %s",
				    get_string(target ? g->m.fragment : frag, "target-path"));

		if (!enable(g, target, 0) ||
		    !graft_children(g, target, body, get_child(mirror, "__overlay__")))
			return false;
	}
	return true;
}

static bool graft(struct device_node *root, const struct device_node *overlay, bool commit,
		  struct ane_graft_result *result)
{
	struct graft g = { .m = ane_match_init(root, overlay), .result = result };

	memset(result, 0, sizeof(*result));
	if (!graft_pass(&g) || !ane_wiring_check(&g.m, result))
		return false;

	g.commit = true;
	return !commit || graft_pass(&g);
}

bool ane_graft_check(struct device_node *root, const struct device_node *overlay,
		     struct ane_graft_result *result)
{
	return graft(root, overlay, false, result);
}

bool ane_graft(struct device_node *root, const struct device_node *overlay,
	       struct ane_graft_result *result)
{
	return graft(root, overlay, true, result);
}
