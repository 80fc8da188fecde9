/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The rig's control window, through which a test in the guest changes the model's settings,
 * injects faults and reads counters. Documentation/model.rst lists the settings.
 *
 * A program maps it at offset 0 of ANE_CONTROL_DEVICE, which only the rig's guest has.
 */
#ifndef ANE_CONTROL_H
#define ANE_CONTROL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ANE_CONTROL_DEVICE "/dev/ane-rig"
#define ANE_CONTROL_BASE 0x0b000000
#define ANE_CONTROL_SIZE 0x4000

/* 32-bit registers. */
#define ANE_CONTROL_ID 0x000
#define ANE_CONTROL_ID_VALUE 0x4d454e41 /* "ANEM" */
#define ANE_CONTROL_SOC 0x004           /* 0x8103, 0x6000, ... */
#define ANE_CONTROL_MARK 0x008          /* write: bounds the totals in the statistics file */
#define ANE_CONTROL_MARK_START 1
#define ANE_CONTROL_MARK_END 2
#define ANE_CONTROL_REQUEST 0x00c /* write: acts on the text; read: 1 if that was refused */
#define ANE_CONTROL_REQUEST_SET 1 /* the text is KEY=VALUE;KEY=VALUE */
#define ANE_CONTROL_REQUEST_GET 2 /* the text is KEY, and becomes its value */

/* 64-bit counters, in the order of enum ane_counter. */
#define ANE_CONTROL_COUNTERS 0x100

/* NUL-terminated text. After a refusal it holds the reason. There is one for all processes. */
#define ANE_CONTROL_TEXT 0x1000
#define ANE_CONTROL_TEXT_SIZE 0x400

enum ane_counter {
	/* Totals since the machine started. */
	ANE_COUNTER_MMIO_READS, /* of the engine and the DARTs */
	ANE_COUNTER_MMIO_WRITES,
	ANE_COUNTER_TLB_FLUSHES, /* each DART counts */
	ANE_COUNTER_JOBS,        /* started */
	ANE_COUNTER_BUSY_NS,
	ANE_COUNTER_POWER_CYCLES, /* times that the last compute domain went off */
	ANE_COUNTER_HAZARDS,
	ANE_COUNTER_JOBS_FINISHED,
	ANE_COUNTER_TASKS,
	ANE_COUNTER_HANGS,
	ANE_COUNTER_FAULTS,
	ANE_COUNTER_EVENTS_DROPPED,
	ANE_COUNTER_CPU_POWER_CYCLES, /* times that the engine's CPU domain went off */
	ANE_COUNTER_FIRMWARE_BOOTS,
	ANE_COUNTER_FIRMWARE_LOADS,
	ANE_COUNTER_FIRMWARE_UNLOADS,
	ANE_COUNTER_TLB_FLUSHES_IN_JOBS, /* while a job ran, was held, or was stuck */

	/* The present state. Times are on the clock of ANE_COUNTER_NOW_NS. */
	ANE_COUNTER_NOW_NS,
	ANE_COUNTER_JOB_START_NS,  /* of the last job to start */
	ANE_COUNTER_JOB_END_NS,    /* of the last job to finish */
	ANE_COUNTER_BUSY,          /* 1 while a job runs, is held, or is stuck */
	ANE_COUNTER_POWERED,       /* 1 while any compute domain is on */
	ANE_COUNTER_CPU_POWERED,   /* 1 while the engine's CPU domain is on */
	ANE_COUNTER_FAULT_ADDRESS, /* of the last DART fault */
	ANE_COUNTER_FIRMWARE_RUNNING,
	ANE_COUNTER_FIRMWARE_PROGRAMS, /* resident */
	ANE_COUNTER_FIRMWARE_BUFFERS,  /* asked for and not yet given back */
	/* Pages that the firmware may still use, but that are unmapped, moved or overwritten. */
	ANE_COUNTER_FIRMWARE_LOST_PAGES,

	ANE_COUNTER_COUNT
};

static inline volatile uint32_t *ane_control_register(volatile void *window, size_t offset)
{
	return (volatile uint32_t *)window + offset / sizeof(uint32_t);
}

static inline uint64_t ane_control_counter(volatile void *window, enum ane_counter counter)
{
	return ((volatile uint64_t *)window)[ANE_CONTROL_COUNTERS / sizeof(uint64_t) + counter];
}

/*
 * Sends @text with an ANE_CONTROL_REQUEST_* code. Returns false if the model refused it. @answer
 * gets the value asked for, or the reason for the refusal.
 */
static inline bool ane_control_request(volatile void *window, uint32_t request, const char *text,
				       char answer[ANE_CONTROL_TEXT_SIZE])
{
	volatile char *shared = (volatile char *)window + ANE_CONTROL_TEXT;

	for (size_t i = 0; i < ANE_CONTROL_TEXT_SIZE; i++) {
		shared[i] = text[i];
		if (!text[i])
			break;
	}
	*ane_control_register(window, ANE_CONTROL_REQUEST) = request;
	for (size_t i = 0; i < ANE_CONTROL_TEXT_SIZE; i++) {
		answer[i] = shared[i];
		if (!answer[i])
			break;
	}
	return *ane_control_register(window, ANE_CONTROL_REQUEST) == 0;
}

#endif
