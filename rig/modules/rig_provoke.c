// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Real kernel faults on request, which prove that the runner notices each kind. */

#include <linux/io.h>
#include <linux/mutex.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/uaccess.h>

#include "rig.h"

static void provoke_message(void)
{
	pr_warn("rig: a provoked message\n");
}

static void provoke_warning(void)
{
	WARN(1, "rig: a provoked warning\n");
}

static void provoke_overflow(void)
{
	u8 *memory = kzalloc(8, GFP_KERNEL);

	OPTIMIZER_HIDE_VAR(memory);
	if (memory)
		WRITE_ONCE(memory[8], 1);
	kfree(memory);
}

/* Each of the next four stays inside its allocation, so that only the check meant can see it. */
struct rig_pair {
	u8 first[8];
	u8 second[8];
};

static void provoke_index(void)
{
	struct rig_pair pair = {};
	size_t index = sizeof(pair.first);

	OPTIMIZER_HIDE_VAR(index);
	pair.first[index] = 1;
	barrier_data(&pair);
}

static void provoke_shift(void)
{
	u32 bits = 32, value;

	OPTIMIZER_HIDE_VAR(bits);
	value = 1U << bits;
	barrier_data(&value);
}

static void provoke_memcpy(void)
{
	struct rig_pair from = {}, to;
	size_t size = sizeof(from);

	OPTIMIZER_HIDE_VAR(size);
	memcpy(to.first, &from, size);
	barrier_data(&to);
}

/* No part of this cache's objects is meant for user space. */
static void provoke_usercopy(void)
{
	struct kmem_cache *cache = KMEM_CACHE(rig_pair, SLAB_NO_MERGE);
	void *object = cache ? kmem_cache_alloc(cache, GFP_KERNEL) : NULL;
	size_t size = sizeof(struct rig_pair);

	OPTIMIZER_HIDE_VAR(size);
	if (object && copy_from_user(object, NULL, size))
		kmem_cache_free(cache, object);
	kmem_cache_destroy(cache);
}

static void provoke_inversion(void)
{
	static DEFINE_MUTEX(first);
	static DEFINE_MUTEX(second);

	scoped_guard(mutex, &first) {
		guard(mutex)(&second);
	}
	scoped_guard(mutex, &second) {
		guard(mutex)(&first);
	}
}

/*
 * More than one, since a stale copy of a pointer on some stack hides its object.
 * Few, so that a scan that overlooks the latest allocations finds none.
 */
static void provoke_leak(void)
{
	for (int i = 0; i < 3; i++) {
		void *memory = kmalloc(1000, GFP_KERNEL);

		if (memory)
			memset(memory, 0xa5, 1000);
		barrier_data(memory);
	}
}

/* In a T8103's aperture but in none of its windows. Reading it resets a Mac. */
#define T8103_FORBIDDEN	0x26a02000c

static void provoke_hazard(void)
{
	void __iomem *word = ioremap_np(T8103_FORBIDDEN, sizeof(u32));

	if (word) {
		readl(word);
		iounmap(word);
	}
}

static void provoke_oops(void)
{
	u8 *nowhere = NULL;

	OPTIMIZER_HIDE_VAR(nowhere);
	WRITE_ONCE(*nowhere, 1);
}

static void provoke_panic(void)
{
	panic("rig: a provoked panic");
}

static const struct {
	const char *name;
	void (*provoke)(void);
} faults[] = {
	{ "message", provoke_message },
	{ "warning", provoke_warning },
	{ "overflow", provoke_overflow },
	{ "index", provoke_index },
	{ "shift", provoke_shift },
	{ "memcpy", provoke_memcpy },
	{ "usercopy", provoke_usercopy },
	{ "inversion", provoke_inversion },
	{ "leak", provoke_leak },
	{ "hazard", provoke_hazard },
	{ "oops", provoke_oops },
	{ "panic", provoke_panic },
};

static ssize_t rig_provoke_write(struct file *file, const char __user *text, size_t size,
				 loff_t *offset)
{
	char name[16] = {};

	if (copy_from_user(name, text, min(size, sizeof(name) - 1)))
		return -EFAULT;

	for (int i = 0; i < ARRAY_SIZE(faults); i++) {
		if (sysfs_streq(name, faults[i].name)) {
			faults[i].provoke();
			return size;
		}
	}
	return -EINVAL;
}

const struct file_operations rig_provoke_fops = {
	.write = rig_provoke_write,
};
