// SPDX-License-Identifier: GPL-2.0-only OR MIT

#include "ane_match.h"

/* An engine's registers all lie in one aligned aperture of 32 MiB. */
#define APERTURE_SHIFT	25

/* An unresolved reference, as dtc writes it. */
#define PHANDLE_EXTERNAL 0xffffffff

/* A path, a property and an offset, in one of our overlays */
#define MAX_PLACE	176

bool ane_match_is_engine(const struct device_node *np)
{
	struct ane_dt_prop compatible = get_prop(np, "compatible");

	for (const char *s = NULL; (s = next_string(compatible, s));)
		if (starts_with(s, "apple,") && !strcmp(s + strlen(s) - 4, "-ane"))
			return true;
	return has_string(compatible, "apple,ane");
}

static bool is_named(const struct device_node *np, const char *name)
{
	return np && !strcmp(ane_dt_name(np), name);
}

/* The hexadecimal number after the last '@', or 0. */
static __u64 unit_address(const char *name)
{
	static const char digits[] = "0123456789abcdef";
	const char *at = strrchr(name, '@');
	__u64 address = 0;

	while (at && *++at && strchr(digits, *at))
		address = address << 4 | (strchr(digits, *at) - digits);
	return address;
}

static __u64 bus_address(const struct device_node *np)
{
	return two_cells(get_prop(np, "reg"), 0);
}

__u64 ane_match_word(const struct device_node *state)
{
	struct device_node *parent = ane_dt_parent(state);
	__u32 offset = cell(get_prop(state, "reg"), 0);

	if (is_named(parent, "stock"))
		return two_cells(get_prop(state, "address"), 0);
	if (is_named(parent, "__overlay__"))
		return unit_address(get_string(ane_dt_parent(parent), "target-path")) + offset;
	return bus_address(parent) + offset;
}

const char *ane_match_label(const struct device_node *ours)
{
	return is_named(ane_dt_parent(ours), "stock") ? ane_dt_name(ours) :
							get_string(ours, "label");
}

struct device_node *ane_match_target(const struct ane_match *m, const struct device_node *fragment)
{
	const char *path = get_string(fragment, "target-path");
	struct device_node *np = path ? m->root : NULL;

	while (np && *path == '/') {
		size_t length = strcspn(++path, "/");

		np = find_child(np, path, length);
		path += length;
	}
	return np;
}

struct ane_match ane_match_init(struct device_node *root, const struct device_node *overlay)
{
	struct ane_match m = { .root = root, .overlay = overlay };

	for (struct device_node *frag = NULL; (frag = ane_dt_next_child(overlay, frag));) {
		struct device_node *body = get_child(frag, "__overlay__");

		for (struct device_node *np = NULL; body && (np = ane_dt_next_child(body, np));) {
			if (ane_match_is_engine(np)) {
				m.engine = np;
				m.fragment = frag;
			}
		}
	}
	m.bus = ane_match_target(&m, m.fragment);
	return m;
}

/* Some trees also describe an engine that shipping chips lack. */
struct device_node *ane_match_engine(const struct ane_match *m, struct device_node *prev)
{
	__u64 aperture = bus_address(m->engine) >> APERTURE_SHIFT;

	for (struct device_node *np = prev; m->bus && (np = ane_dt_next_child(m->bus, np));)
		if (ane_match_is_engine(np) &&
		    (bus_address(np) >> APERTURE_SHIFT == aperture ||
		     unit_address(ane_dt_name(np)) >> APERTURE_SHIFT == aperture))
			return np;
	return NULL;
}

/* By @label, or if that is NULL by the address of its @word. */
static struct device_node *find_power_state(const struct ane_match *m, const char *label,
					    __u64 word)
{
	struct device_node *syscon = NULL;

	while (m->bus && (syscon = ane_dt_next_child(m->bus, syscon))) {
		if (!starts_with(ane_dt_name(syscon), "power-management@") &&
		    !has_string(get_prop(syscon, "compatible"), "syscon"))
			continue;
		for (struct device_node *np = NULL; (np = ane_dt_next_child(syscon, np));)
			if (label ? has_string(get_prop(np, "label"), label) :
				    has_prop(np, "reg") && ane_match_word(np) == word)
				return np;
	}
	return NULL;
}

struct device_node *ane_match_state(const struct ane_match *m, const char *label)
{
	return find_power_state(m, label, 0);
}

struct device_node *ane_match_symbol(const struct ane_match *m, const char *symbol)
{
	if (starts_with(symbol, "ps_"))
		return ane_match_state(m, symbol + strlen("ps_"));
	for (struct device_node *np = NULL; m->bus && (np = ane_dt_next_child(m->bus, np));)
		if (!strcmp(symbol, "aic") && starts_with(ane_dt_name(np), "interrupt-controller@"))
			return np;
	return NULL;
}

struct device_node *ane_match_twin(const struct ane_match *m, const struct device_node *ours)
{
	const char *label = ane_match_label(ours);
	__u64 address = bus_address(ours);
	struct device_node *np = NULL;

	if (label) {
		np = ane_match_state(m, label);
		return np ? np : find_power_state(m, NULL, ane_match_word(ours));
	}

	while (m->bus && (np = ane_dt_next_child(m->bus, np)))
		if (bus_address(np) == address || unit_address(ane_dt_name(np)) == address)
			break;
	return np;
}

static void append_path(char *path, const struct device_node *np)
{
	if (!ane_dt_parent(np))
		return;
	append_path(path, ane_dt_parent(np));
	snprintf(path + strlen(path), MAX_PLACE - strlen(path), "/%s", ane_dt_name(np));
}

const char *ane_match_external(const struct ane_match *m, const struct device_node *ours,
			       const char *property, int index)
{
	struct device_node *fixups = get_child(m->overlay, "__fixups__");
	char place[MAX_PLACE] = "";
	struct ane_dt_prop fixup;

	if (cell(get_prop(ours, property), index) != PHANDLE_EXTERNAL)
		return NULL;

	append_path(place, ours);
	snprintf(place + strlen(place), MAX_PLACE - strlen(place), ":%s:%d", property, 4 * index);
	for (int i = 0; fixups && ane_dt_prop_at(fixups, i, &fixup); i++)
		if (has_string(fixup, place))
			return fixup.name;
	return NULL;
}
