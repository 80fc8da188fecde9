/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The chip model as an emulator sees it. The library exports one function, which returns a table
 * of operations. Calls on one model must not overlap.
 */
#ifndef ANE_MODEL_H
#define ANE_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ANE_MODEL_ABI 1
#define ANE_MODEL_ENTRY "ane_model_get_ops"

/* The emulator's exit status after a hazard. */
#define ANE_MODEL_EXIT_HAZARD 86
/* The same after a task that silicon may well run, but that the model can't. */
#define ANE_MODEL_EXIT_UNMODELLED 87

/* The GIC inputs that stand for the engine's and the DARTs' AIC inputs, on every SoC. */
#define ANE_MODEL_SPI_ENGINE 200
#define ANE_MODEL_SPI_DART 201

#define ANE_MODEL_NEVER UINT64_MAX

/* What the model needs from the emulator. Times are nanoseconds of guest time. */
struct ane_model_host {
	void *context;
	uint64_t (*now)(void *context);
	/* Asks for one call of tick() at that time, in place of any earlier request. */
	void (*set_timer)(void *context, uint64_t time);
	/* Guest time stands still while the model does arithmetic, however slow the host is. */
	void (*freeze_time)(void *context, bool frozen);
	void (*set_irq)(void *context, unsigned int spi, bool level);
	/* Both return false, and touch nothing, unless the whole range is RAM. */
	bool (*read_ram)(void *context, uint64_t address, void *data, size_t size);
	bool (*write_ram)(void *context, uint64_t address, const void *data, size_t size);
	/* Shows one or more whole lines to the user. */
	void (*log)(void *context, const char *text);
	/* Ends the run. It need not return. */
	void (*stop)(void *context, int status);
};

/* A physical range whose accesses go to the model. */
struct ane_model_region {
	const char *name;
	uint64_t base;
	uint64_t size;
};

struct ane_model_config {
	const char *soc;      /* "t8103" */
	const char *settings; /* "KEY=VALUE;KEY=VALUE", or NULL */
	const char *stats;    /* file for the totals, or NULL */
};

struct ane_model;

struct ane_model_ops {
	/* Returns NULL after writing the reason to @error. */
	struct ane_model *(*create)(const struct ane_model_host *host,
				    const struct ane_model_config *config, char *error,
				    size_t error_size);
	void (*destroy)(struct ane_model *model);
	/* Returns the count. The array lives as long as the model. */
	size_t (*regions)(struct ane_model *model, const struct ane_model_region **regions);
	uint64_t (*read)(struct ane_model *model, uint64_t address, unsigned int size);
	void (*write)(struct ane_model *model, uint64_t address, unsigned int size, uint64_t value);
	void (*tick)(struct ane_model *model);
	/* Brings the trace and the totals on disk up to date. It may be called from stop(). */
	void (*flush)(struct ane_model *model);
};

/* Returns NULL if the library does not speak that version of this interface. */
const struct ane_model_ops *ane_model_get_ops(unsigned int abi);

#ifdef __cplusplus
}
#endif

#endif
