// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Connects the chip model, a shared library, to the virt machine:
 *
 *   -device ane-model,library=FILE,soc=t8103[,settings=KEY=VALUE;...][,stats=FILE]
 *
 * It knows nothing about the chip, so a change to the model rebuilds no QEMU. Every call into the
 * model is made under the big QEMU lock.
 */
#include "qemu/osdep.h"

#include <dlfcn.h>

#include "exec/address-spaces.h"
#include "hw/intc/arm_gicv3_common.h"
#include "hw/irq.h"
#include "hw/qdev-properties.h"
#include "qapi/error.h"
#include "qemu/module.h"
#include "qemu/rcu.h"
#include "qemu/timer.h"
#include "system/cpu-timers.h"
#include "system/runstate.h"
#include "system/system.h"

#include "ane_model.h"

#define TYPE_ANE_MODEL "ane-model"
OBJECT_DECLARE_SIMPLE_TYPE(AneModelState, ANE_MODEL)

typedef struct AneWindow {
	MemoryRegion region;
	AneModelState *state;
	uint64_t base;
} AneWindow;

struct AneModelState {
	DeviceState parent;

	char *library;
	char *soc;
	char *settings;
	char *stats;

	const struct ane_model_ops *ops;
	struct ane_model *model;
	DeviceState *gic;
	QEMUTimer *timer;
	AneWindow *windows;
	Notifier exit;
};

static uint64_t host_now(void *context)
{
	return qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
}

static void host_set_timer(void *context, uint64_t time)
{
	AneModelState *s = context;

	if (time == ANE_MODEL_NEVER)
		timer_del(s->timer);
	else
		timer_mod(s->timer, time);
}

static void host_freeze_time(void *context, bool frozen)
{
	/* Under icount the host's work takes no guest time to begin with. */
	if (icount_enabled() || !runstate_is_running())
		return;

	if (frozen)
		cpu_disable_ticks();
	else
		cpu_enable_ticks();
}

static void host_set_irq(void *context, unsigned int spi, bool level)
{
	AneModelState *s = context;

	qemu_set_irq(qdev_get_gpio_in(s->gic, spi), level);
}

/* DMA to a device would call back into the model. */
static bool is_ram(uint64_t address, size_t size)
{
	hwaddr offset, length = size;
	MemoryRegion *region;

	RCU_READ_LOCK_GUARD();
	region = address_space_translate(&address_space_memory, address, &offset, &length, false,
					 MEMTXATTRS_UNSPECIFIED);
	return memory_region_is_ram(region) && length >= size;
}

static bool host_read_ram(void *context, uint64_t address, void *data, size_t size)
{
	return is_ram(address, size) &&
	       address_space_read(&address_space_memory, address, MEMTXATTRS_UNSPECIFIED, data,
				  size) == MEMTX_OK;
}

static bool host_write_ram(void *context, uint64_t address, const void *data, size_t size)
{
	return is_ram(address, size) &&
	       address_space_write(&address_space_memory, address, MEMTXATTRS_UNSPECIFIED, data,
				   size) == MEMTX_OK;
}

static void host_log(void *context, const char *text)
{
	fputs(text, stderr);
}

static void host_stop(void *context, int status)
{
	exit(status);
}

static uint64_t window_read(void *opaque, hwaddr offset, unsigned int size)
{
	AneWindow *window = opaque;

	return window->state->ops->read(window->state->model, window->base + offset, size);
}

static void window_write(void *opaque, hwaddr offset, uint64_t value, unsigned int size)
{
	AneWindow *window = opaque;

	window->state->ops->write(window->state->model, window->base + offset, size, value);
}

static const MemoryRegionOps window_ops = {
	.read = window_read,
	.write = window_write,
	.endianness = DEVICE_LITTLE_ENDIAN,
	.valid = { .min_access_size = 1, .max_access_size = 8 },
	.impl = { .min_access_size = 1, .max_access_size = 8 },
};

static void ane_model_tick(void *opaque)
{
	AneModelState *s = opaque;

	s->ops->tick(s->model);
}

static void ane_model_exit(Notifier *notifier, void *data)
{
	AneModelState *s = container_of(notifier, AneModelState, exit);

	s->ops->flush(s->model);
}

static const struct ane_model_ops *ane_model_load(const char *path, Error **errp)
{
	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	typeof(&ane_model_get_ops) get_ops;
	const struct ane_model_ops *ops;

	if (!library) {
		error_setg(errp, "%s", dlerror());
		return NULL;
	}

	get_ops = dlsym(library, ANE_MODEL_ENTRY);
	ops = get_ops ? get_ops(ANE_MODEL_ABI) : NULL;
	if (!ops)
		error_setg(errp, "%s is not a chip model of interface version %d", path,
			   ANE_MODEL_ABI);
	return ops;
}

static void ane_model_map(AneModelState *s)
{
	const struct ane_model_region *regions;
	size_t count = s->ops->regions(s->model, &regions);

	s->windows = g_new0(AneWindow, count);
	for (size_t i = 0; i < count; i++) {
		AneWindow *window = &s->windows[i];

		window->state = s;
		window->base = regions[i].base;
		memory_region_init_io(&window->region, OBJECT(s), &window_ops, window,
				      regions[i].name, regions[i].size);
		memory_region_add_subregion_overlap(get_system_memory(), window->base,
						    &window->region, 1);
	}
}

static void ane_model_realize(DeviceState *dev, Error **errp)
{
	AneModelState *s = ANE_MODEL(dev);
	const struct ane_model_host host = {
		.context = s,
		.now = host_now,
		.set_timer = host_set_timer,
		.freeze_time = host_freeze_time,
		.set_irq = host_set_irq,
		.read_ram = host_read_ram,
		.write_ram = host_write_ram,
		.log = host_log,
		.stop = host_stop,
	};
	const struct ane_model_config config = {
		.soc = s->soc,
		.settings = s->settings,
		.stats = s->stats,
	};
	char error[1024];

	if (!s->library || !s->soc) {
		error_setg(errp, "the properties 'library' and 'soc' are required");
		return;
	}

	s->gic = DEVICE(object_resolve_path_type("", TYPE_ARM_GICV3_COMMON, NULL));
	if (!s->gic) {
		error_setg(errp, "the machine needs gic-version=3");
		return;
	}

	s->ops = ane_model_load(s->library, errp);
	if (!s->ops)
		return;

	s->timer = timer_new_ns(QEMU_CLOCK_VIRTUAL, ane_model_tick, s);
	s->model = s->ops->create(&host, &config, error, sizeof(error));
	if (!s->model) {
		timer_free(s->timer);
		error_setg(errp, "%s", error);
		return;
	}

	ane_model_map(s);
	s->exit.notify = ane_model_exit;
	qemu_add_exit_notifier(&s->exit);
}

static const Property ane_model_properties[] = {
	DEFINE_PROP_STRING("library", AneModelState, library),
	DEFINE_PROP_STRING("soc", AneModelState, soc),
	DEFINE_PROP_STRING("settings", AneModelState, settings),
	DEFINE_PROP_STRING("stats", AneModelState, stats),
};

static void ane_model_class_init(ObjectClass *klass, void *data)
{
	DeviceClass *dc = DEVICE_CLASS(klass);

	dc->desc = "Apple Neural Engine, with its DARTs and power domains";
	dc->realize = ane_model_realize;
	dc->hotpluggable = false;
	device_class_set_props(dc, ane_model_properties);
}

static const TypeInfo ane_model_types[] = {
	{
		.name = TYPE_ANE_MODEL,
		.parent = TYPE_DEVICE,
		.instance_size = sizeof(AneModelState),
		.class_init = ane_model_class_init,
	},
};

DEFINE_TYPES(ane_model_types)
