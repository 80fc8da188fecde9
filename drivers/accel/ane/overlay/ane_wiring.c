// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Holds the nodes that a tree already has to ours. A DART in the wrong power
 * domain panics the kernel, and a wrong address resets the machine.
 *
 * Each node is compared with its twin alone. A reference is right if it leads to
 * the twin of the node that ours leads to, so names and phandles do not count.
 * Nor do properties that no driver acts on.
 */

#include "ane_wiring.h"

/* The cells of one entry of a "reg" on the bus */
#define REG_CELLS	4

/* An M1's jobs use the addresses below this. */
#define M1_DMA_LIMIT	0xe0000000

/**
 * struct wiring - One comparison
 * @m: The tree and the overlay.
 * @ours: The overlay's node in hand.
 * @np: Its twin in the tree.
 * @result: For the caller.
 */
struct wiring {
	const struct ane_match *m;
	const struct device_node *ours;
	const struct device_node *np;
	struct ane_graft_result *result;
};

static __printf(4, 5) bool differs(struct wiring *w, const struct device_node *np,
				   const char *property, const char *format, ...)
{
	const char *label = get_string(np, "label");
	char *error = w->result->error;
	va_list args;

	snprintf(error, sizeof(w->result->error), "%s%s%s%s is wired unlike ours: its %s ",
		 ane_dt_parent(np) ? ane_dt_name(np) : "/", label ? " (" : "", label ? label : "",
		 label ? ")" : "", property);
	va_start(args, format);
	vsnprintf(error + strlen(error), sizeof(w->result->error) - strlen(error), format, args);
	va_end(args);
	return false;
}

static const char *title(const struct device_node *np)
{
	const char *label = get_string(np, "label");

	if (!np)
		return "nothing";
	return label ? label : ane_dt_name(np);
}

static int cell_count(const struct device_node *np, const char *property)
{
	return get_prop(np, property).length / 4;
}

static struct device_node *their_supplier(struct wiring *w, const char *property, int index)
{
	return ane_dt_find_phandle(w->m->root, cell(get_prop(w->np, property), index));
}

/* ane_dt_find_phandle() can't search an overlay, which is not the kernel's tree. */
static const struct device_node *search_overlay(const struct device_node *np, __u32 phandle)
{
	const struct device_node *found = cell(get_prop(np, "phandle"), 0) == phandle ? np : NULL;

	for (struct device_node *child = NULL; !found && (child = ane_dt_next_child(np, child));)
		found = search_overlay(child, phandle);
	return found;
}

static const struct device_node *stock_state(struct wiring *w, const char *label)
{
	return get_child(get_child(w->m->overlay, "stock"), label);
}

static const struct device_node *our_supplier(struct wiring *w, const char *property, int index)
{
	const char *symbol = ane_match_external(w->m, w->ours, property, index);

	if (symbol)
		return stock_state(w, symbol + strlen("ps_"));
	return search_overlay(w->m->overlay, cell(get_prop(w->ours, property), index));
}

/* Whether cell @index of the twin's @property leads to the twin of @supplier. */
static bool check_reference(struct wiring *w, const char *property, int index,
			    const struct device_node *supplier)
{
	const struct device_node *theirs = their_supplier(w, property, index);
	const char *label = ane_match_label(supplier);

	if (theirs && theirs == ane_match_twin(w->m, supplier))
		return true;
	return differs(w, w->np, property, "has %s where we have %s", title(theirs),
		       label ? label : ane_dt_name(supplier));
}

static bool check_end(struct wiring *w, const char *property, int count)
{
	return get_prop(w->np, property).length <= 4 * count ||
	       differs(w, w->np, property, "also has %s",
		       title(their_supplier(w, property, count)));
}

static bool check_number(struct wiring *w, const char *property, __u32 value)
{
	return (cell_count(w->np, property) == 1 && cell(get_prop(w->np, property), 0) == value) ||
	       differs(w, w->np, property, "is not %u", value);
}

static bool check_unset(struct wiring *w, const char *const *properties)
{
	for (int i = 0; properties[i]; i++)
		if (has_prop(w->np, properties[i]))
			return differs(w, w->np, properties[i], "is set");
	return true;
}

/* The kernel goes by the first of a node's strings that the driver knows. */
static const char *first_known(const struct device_node *np, const char *const *known)
{
	struct ane_dt_prop compatible = get_prop(np, "compatible");

	for (const char *s = NULL; (s = next_string(compatible, s));)
		for (int i = 0; known[i]; i++)
			if (!strcmp(s, known[i]))
				return known[i];
	return NULL;
}

/* @may_grow is for a window of which the driver uses only a few words. */
static bool check_window(struct wiring *w, int our_index, int index, bool may_grow)
{
	struct ane_dt_prop ours = get_prop(w->ours, "reg"), theirs = get_prop(w->np, "reg");
	__u64 our_start = two_cells(ours, REG_CELLS * our_index);
	__u64 our_size = two_cells(ours, REG_CELLS * our_index + 2);
	__u64 start = two_cells(theirs, REG_CELLS * index);
	__u64 size = two_cells(theirs, REG_CELLS * index + 2);

	if (start == our_start && (size == our_size || (may_grow && size > our_size)))
		return true;
	return differs(w, w->np, "reg", "has %#llx bytes at %#llx where we have %#llx at %#llx",
		       size, start, our_size, our_start);
}

/* Compares the twin's interrupt number @index with our only one. */
static bool check_interrupt(struct wiring *w, int index)
{
	const struct device_node *aic = ane_match_symbol(w->m, "aic"), *holder = w->np;
	bool extended = has_prop(w->np, "interrupts-extended");
	const char *property = extended ? "interrupts-extended" : "interrupts";
	struct ane_dt_prop ours = get_prop(w->ours, "interrupts");
	int count = ours.length / 4, start = index * (count + extended);
	__u32 parent;

	while (holder && !has_prop(holder, "interrupt-parent"))
		holder = ane_dt_parent(holder);
	parent = extended ? cell(get_prop(w->np, property), start++) :
			    cell(get_prop(holder, "interrupt-parent"), 0);
	if (!aic || ane_dt_find_phandle(w->m->root, parent) != aic)
		return differs(w, w->np, extended ? property : "interrupt-parent",
			       "does not lead to the AIC");

	for (int i = 0; i < count; i++)
		if (cell(get_prop(w->np, property), start + i) != cell(ours, i))
			return differs(w, w->np, property, "lacks the AIC's line %u, level high",
				       cell(ours, count - 2));
	return true;
}

/* A node inherits this from any above it. */
static bool check_not_coherent(struct wiring *w, const struct device_node *np)
{
	for (; np; np = ane_dt_parent(np))
		if (has_prop(np, "dma-coherent"))
			return differs(w, np, "dma-coherent", "is set");
	return true;
}

/* @syscon must be able to drive the power state at @offset. */
static bool check_syscon(struct wiring *w, const struct device_node *syscon, __u64 offset)
{
	struct ane_dt_prop compatible = get_prop(syscon, "compatible");
	struct ane_dt_prop reg = get_prop(syscon, "reg");
	__u64 word = ane_match_word(w->ours);

	if (two_cells(reg, 0) + offset != word || offset + 4 > two_cells(reg, 2))
		return differs(w, syscon, "reg", "does not hold %s's word at %#llx",
			       ane_match_label(w->ours), word);
	if (!has_string(compatible, "syscon") || !has_string(compatible, "simple-mfd"))
		return differs(w, syscon, "compatible", "lacks syscon or simple-mfd");
	return true;
}

/* A power state that we are to add may go into a syscon of the tree's. */
static bool check_new_state(struct wiring *w)
{
	struct device_node *holder = ane_dt_parent(w->ours), *syscon;

	if (!has_prop(w->ours, "reg"))
		return true;
	syscon = has_prop(holder, "reg") ? ane_match_twin(w->m, holder) :
					   ane_match_target(w->m, ane_dt_parent(holder));
	return !syscon || check_syscon(w, syscon, cell(get_prop(w->ours, "reg"), 0));
}

/* ane_sys may hang from more of the fabric than we know of. */
static bool check_top_parents(struct wiring *w, const char *label)
{
	int count = cell_count(w->np, "power-domains");

	for (int i = 0; label && i < count; i++)
		if (their_supplier(w, "power-domains", i) == ane_match_state(w->m, label))
			return true;
	return !label || differs(w, w->np, "power-domains", "lacks %s", label);
}

static bool check_state(struct wiring *w)
{
	static const char *const known[] = {
		"apple,t8103-pmgr-pwrstate", "apple,pmgr-pwrstate", NULL
	};
	/* Recovery and the isolation of users need the power to go off, in the plain way. */
	static const char *const quirks[] = {
		"apple,force-disable", "apple,force-reset", "apple,externally-clocked", NULL
	};
	static const char *const stays_on[] = { "apple,always-on", "apple,min-state", NULL };
	const char *parent = get_string(w->ours, "parent");
	__u64 word = ane_match_word(w->np);

	if (word != ane_match_word(w->ours))
		return differs(w, w->np, "reg", "is the word at %#llx where we have %#llx", word,
			       ane_match_word(w->ours));
	if (!check_syscon(w, ane_dt_parent(w->np), cell(get_prop(w->np, "reg"), 0)) ||
	    !check_number(w, "#power-domain-cells", 0))
		return false;
	if (!first_known(w->np, known))
		return differs(w, w->np, "compatible", "is not a power state's");
	if (!get_string(w->np, "label"))
		return differs(w, w->np, "label", "is missing");
	if (!check_unset(w, quirks) ||
	    (!has_prop(w->ours, "may-stay-on") && !check_unset(w, stays_on)))
		return false;

	if (has_prop(w->ours, "top"))
		return check_top_parents(w, parent);
	return check_reference(w, "power-domains", 0,
			       parent ? stock_state(w, parent) :
					our_supplier(w, "power-domains", 0)) &&
	       check_end(w, "power-domains", 1);
}

static bool check_dart(struct wiring *w)
{
	static const char *const layouts[] = {
		"apple,t8103-dart", "apple,t8103-usb4-dart", "apple,t6000-dart", "apple,t8110-dart",
		NULL
	};
	struct ane_dt_prop range = get_prop(w->np, "apple,dma-range");
	const char *layout = first_known(w->ours, layouts);
	bool m1 = strcmp(layout, "apple,t8110-dart");

	if (first_known(w->np, layouts) != layout)
		return differs(w, w->np, "compatible", "does not choose %s", layout);
	/* Asahi's apple-dart keeps to this. */
	if (range.length && (!m1 || two_cells(range, 0) || two_cells(range, 2) < M1_DMA_LIMIT))
		return differs(w, w->np, range.name, "leaves out addresses that we use");

	return check_window(w, 0, 0, false) && check_interrupt(w, 0) &&
	       check_number(w, "#iommu-cells", 1) && check_not_coherent(w, w->np) &&
	       check_reference(w, "power-domains", 0, our_supplier(w, "power-domains", 0)) &&
	       check_end(w, "power-domains", 1);
}

static bool check_engine_windows(struct wiring *w)
{
	struct ane_dt_prop names = get_prop(w->ours, "reg-names");
	int our_index = 0;

	for (const char *name = NULL; (name = next_string(names, name)); our_index++) {
		int index = string_index(get_prop(w->np, "reg-names"), name);

		if (index < 0)
			return differs(w, w->np, "reg-names", "lacks \"%s\"", name);
		if (!check_window(w, our_index, index, strcmp(name, "engine")))
			return false;
	}
	return true;
}

static bool check_engine_iommus(struct wiring *w)
{
	int count = cell_count(w->ours, "iommus");

	for (int i = 0; i < count; i += 2) {
		__u32 stream = cell(get_prop(w->np, "iommus"), i + 1);

		if (!check_reference(w, "iommus", i, our_supplier(w, "iommus", i)))
			return false;
		if (stream)
			return differs(w, w->np, "iommus", "has stream %u where we have 0", stream);
	}
	return check_end(w, "iommus", count);
}

/* They come on in the order listed. Some trees add pms_sram, which a coprocessor keeps on. */
static bool check_engine_domains(struct wiring *w)
{
	int count = cell_count(w->ours, "power-domains"), extras = 0;

	for (int i = 0;; i++) {
		const struct device_node *theirs = their_supplier(w, "power-domains", i + extras);

		if (!extras && has_string(get_prop(theirs, "label"), "pms_sram"))
			extras++;
		if (i == count)
			return check_end(w, "power-domains", count + extras);
		if (!check_reference(w, "power-domains", i + extras,
				     our_supplier(w, "power-domains", i)))
			return false;
	}
}

static bool check_engine(struct wiring *w)
{
	const char *compatible = get_string(w->ours, "compatible");
	int interrupt = string_index(get_prop(w->np, "interrupt-names"), "ane");

	if (!has_string(get_prop(w->np, "compatible"), compatible))
		return differs(w, w->np, "compatible", "lacks %s", compatible);

	return check_engine_iommus(w) && check_engine_windows(w) &&
	       check_interrupt(w, interrupt < 0 ? 0 : interrupt) && check_not_coherent(w, w->np) &&
	       check_engine_domains(w);
}

/* What the driver takes one of the engine's domains for. */
static int role_of(const char *label)
{
	if (!strcmp(label, "ane_sys_cpu"))
		return 4;
	if (starts_with(label, "ane_sys_mpm"))
		return 3;
	if (starts_with(label, "ane_set"))
		return 2;
	return starts_with(label, "ane_");
}

/* The driver goes by a domain's label, and on an M2 reads its word in the window "pmgr". */
static bool check_roles(struct wiring *w)
{
	int window = string_index(get_prop(w->ours, "reg-names"), "pmgr");

	for (int i = 0; i < cell_count(w->ours, "power-domains"); i++) {
		const struct device_node *ours = our_supplier(w, "power-domains", i);
		const struct device_node *np = ane_match_twin(w->m, ours);
		__u64 offset;

		if (!np)
			continue;
		if (role_of(title(np)) != role_of(ane_match_label(ours)))
			return differs(w, np, "label", "is not like %s, and the driver goes by it",
				       ane_match_label(ours));
		if (window < 0)
			continue;

		offset = ane_match_word(ours) -
			 two_cells(get_prop(w->ours, "reg"), REG_CELLS * window);
		if (cell(get_prop(np, "reg"), 0) != offset)
			return differs(w, np, "reg", "is not %#llx, and the driver goes by it",
				       offset);
	}
	return true;
}

/* All of the overlay's power states and DARTs below @holder. */
static bool check_suppliers(struct wiring *w, const struct device_node *holder)
{
	struct device_node *ours = NULL;

	while (holder && (ours = ane_dt_next_child(holder, ours))) {
		bool right;

		w->ours = ours;
		w->np = ane_match_twin(w->m, ours);
		if (ane_match_label(ours))
			right = w->np ? check_state(w) : check_new_state(w);
		else if (has_prop(ours, "#iommu-cells"))
			right = !w->np || check_dart(w);
		else
			right = check_suppliers(w, ours);
		if (!right)
			return false;
	}
	return true;
}

bool ane_wiring_check(const struct ane_match *m, struct ane_graft_result *result)
{
	struct device_node *engine = ane_match_engine(m, NULL);
	struct wiring w = { .m = m, .result = result };

	if (!check_not_coherent(&w, m->bus) || !check_suppliers(&w, get_child(m->overlay, "stock")))
		return false;
	for (struct device_node *frag = NULL; (frag = ane_dt_next_child(m->overlay, frag));)
		if (!check_suppliers(&w, get_child(frag, "__overlay__")))
			return false;

	w.ours = m->engine;
	w.np = engine;
	if (engine && ane_match_engine(m, engine))
		return differs(&w, ane_match_engine(m, engine), "reg", "is also that of %s",
			       ane_dt_name(engine));
	return check_roles(&w) && (!engine || check_engine(&w));
}
