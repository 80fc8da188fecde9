/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Reading nodes and properties, in the kernel or outside it. */
#ifndef ANE_PROPS_H
#define ANE_PROPS_H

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

/* A property that is absent, like one of a node that is, has no bytes. */
static inline struct ane_dt_prop get_prop(const struct device_node *np, const char *name)
{
	struct ane_dt_prop prop;

	for (int i = 0; np && ane_dt_prop_at(np, i, &prop); i++)
		if (!strcmp(prop.name, name))
			return prop;
	return (struct ane_dt_prop){ .name = name };
}

static inline __u32 cell(struct ane_dt_prop prop, int index)
{
	__be32 value = 0;

	if (index < prop.length / 4)
		memcpy(&value, (const char *)prop.value + 4 * index, 4);
	return be32_to_cpu(value);
}

static inline const char *next_string(struct ane_dt_prop prop, const char *prev)
{
	const char *start = prop.value;
	int offset = prev ? prev - start + (int)strlen(prev) + 1 : 0;

	if (offset >= prop.length || !memchr(start + offset, 0, prop.length - offset))
		return NULL;
	return start + offset;
}

static inline bool has_string(struct ane_dt_prop prop, const char *string)
{
	for (const char *s = NULL; string && (s = next_string(prop, s));)
		if (!strcmp(s, string))
			return true;
	return false;
}

static inline const char *get_string(const struct device_node *np, const char *name)
{
	return next_string(get_prop(np, name), NULL);
}

static inline bool starts_with(const char *string, const char *prefix)
{
	return !strncmp(string, prefix, strlen(prefix));
}

static inline struct device_node *find_child(const struct device_node *np, const char *name,
					     size_t length)
{
	if (!np)
		return NULL;
	for (struct device_node *child = NULL; (child = ane_dt_next_child(np, child));)
		if (!strncmp(ane_dt_name(child), name, length) && !ane_dt_name(child)[length])
			return child;
	return NULL;
}

static inline struct device_node *get_child(const struct device_node *np, const char *name)
{
	return find_child(np, name, strlen(name));
}

static inline bool has_prop(const struct device_node *np, const char *name)
{
	struct ane_dt_prop prop;

	for (int i = 0; np && ane_dt_prop_at(np, i, &prop); i++)
		if (!strcmp(prop.name, name))
			return true;
	return false;
}

static inline __u64 two_cells(struct ane_dt_prop prop, int index)
{
	return (__u64)cell(prop, index) << 32 | cell(prop, index + 1);
}

/* The position of @string in a list, or -1. */
static inline int string_index(struct ane_dt_prop prop, const char *string)
{
	int index = 0;

	for (const char *s = NULL; (s = next_string(prop, s)); index++)
		if (!strcmp(s, string))
			return index;
	return -1;
}

#endif
