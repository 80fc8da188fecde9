/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_H14_ABI_H
#define ANE_H14_ABI_H

/* What the firmware of macOS 13.5 shares with the host. All of it is little-endian. */

#include <linux/build_bug.h>
#include <linux/sizes.h>
#include <linux/types.h>

#include <asm/byteorder.h>

#define H14_IMAGE_SPACE		0x500000
#define H14_IMAGE_BUFFER_SIZE	0x700000
#define H14_POOL_SIZE		0x40000
#define H14_IPC_MIN_SIZE	0x10440
#define H14_IPC_MAX_SIZE	SZ_1M
#define H14_HEAP_MAX_SIZE	SZ_32M
#define H14_MAX_CHANNELS	0x20

/* Fields named for their offset have only ever been seen with one value. */
struct h14_init {
	__le64 image;
	__le64 ipc;
	__le64 image_space;
	__le64 rest_of_256m;
	__le64 heap;
	__le64 heap_size;
	u8 zero_30[0x20];
	__le64 ipc_size;
	__le64 pool;
	__le64 pool_size;
	__le32 word_68;
	u8 zero_6c[0x84];
	u8 no_nap;
	u8 zero_f1[0x3b];
	__le32 word_12c;
	u8 zero_130[0x44];
} __packed;
static_assert(sizeof(struct h14_init) == 0x174);

#define H14_INIT_WORD_68	0x40
#define H14_INIT_WORD_12C	4

/* A channel's number is also its doorbell bit. */
enum h14_channel_id {
	H14_TERMINAL,
	H14_IO,
	H14_DEBUG,
	H14_BUF_H2T,
	H14_BUF_T2H,
	H14_SHAREDMALLOC,
	H14_IO_T2H,
	H14_DATA_CHAIN_H2T,
	H14_CHANNEL_COUNT
};

enum h14_channel_type {
	H14_HOST_ASKS,
	H14_FIRMWARE_ASKS,
	H14_LOG,
};

struct h14_channel {
	char name[0x40];
	__le32 type;
	__le32 doorbell;
	__le64 slots;
	__le64 ring;
	u8 rest[0xa8];
};

static_assert(sizeof(struct h14_channel) == 0x100);

struct h14_slot {
	__le64 address;
	__le64 size;
	__le64 extra;
	u8 rest[0x28];
};

static_assert(sizeof(struct h14_slot) == 0x40);

/* In a slot's address: answered or empty. While it is clear, a request is waiting. */
#define H14_SLOT_DONE		1ULL

enum h14_command_id {
	H14_CONFIG_GET = 0x003,
	H14_POWER_DOWN = 0x00b,
	H14_LOAD_PROGRAM = 0x200,
	H14_DESTROY_PROGRAM = 0x201,
	H14_CREATE_PROCESS = 0x202,
	H14_TERMINATE_PROCESS = 0x203,
	H14_PROCEDURE_CALL = 0x204,
};

#define H14_NO_ID		0xffffffff

/* POWER_DOWN is never answered, but the firmware zeroes this in its status. */
#define H14_STATUS_UNSEEN	0xa55a

struct h14_header {
	__le32 zero;
	__le16 id;
	__le16 status;
};

struct h14_config_get {
	struct h14_header header;
	__le32 tick_hz;
	__le32 zero;
};

struct h14_buffer {
	__le32 present;
	__le32 id;
	__le32 is_output;
	u8 zero_0c[0xc];
	__le64 address;
	__le64 size;
	u8 zero_28[8];
};

static_assert(sizeof(struct h14_buffer) == 0x30);

static inline struct h14_buffer h14_buffer(u32 id, u32 address, u32 size)
{
	return (struct h14_buffer){
		.present = cpu_to_le32(1),
		.id = cpu_to_le32(id),
		.address = cpu_to_le64(address),
		.size = cpu_to_le64(size),
	};
}

/* A section's number is also its buffer id. */
enum h14_section_id {
	H14_SECTION_GENERIC = 1,
	H14_SECTION_KERNEL = 2,
	H14_SECTION_TEXT = 3,
	H14_SECTION_OPERATION = 4,
	H14_SECTION_PROCEDURE = 5,
	H14_SECTION_PROPERTIES = 7,
	H14_SECTION_LAST = 9,
};

#define H14_BUFFER_FIRST_OUTPUT		4
#define H14_BUFFER_FIRST_INPUT		5
#define H14_BUFFER_FIRST_SCRATCH	0x40

struct h14_load {
	struct h14_header header;
	struct h14_buffer sections[H14_SECTION_LAST];
	__le32 program;
	__le32 zero;
};

static_assert(sizeof(struct h14_load) == 0x1c0);

/* For CREATE_PROCESS and TERMINATE_PROCESS; DESTROY_PROGRAM ends before the process. */
struct h14_process {
	struct h14_header header;
	__le32 program;
	__le32 process;
};

/* The only ones that have been tested. */
#define H14_CALL_PRIORITY	2
#define H14_CALL_COOKIE		0xadd0

struct h14_call {
	struct h14_header header;
	__le32 program;
	__le32 process;
	__le32 procedure;
	__le32 zero_14;
	__le32 priority;
	__le32 zero_1c;
	__le64 cookie;
	__le32 buffer_count;
	u8 zero_2c[0x34];
	struct h14_buffer buffers[];
};

static_assert(sizeof(struct h14_call) == 0x60);

#define H14_EVENT_CALL		0x300
#define H14_CALL_DISPATCHED	0
#define H14_CALL_FINISHED	1

struct h14_event {
	__le32 sequence;
	__le32 kind;
	__le64 cookie;
	__le32 program;
	__le32 process;
	__le32 zero;
	__le32 state;
	__le64 word_20;
};

static_assert(sizeof(struct h14_event) == 0x28);

/* The sections that describe a program */

struct h14_generic_entry {
	__le32 present;
	__le32 id;
	__le32 is_output;
	__le32 zero_0c;
	__le32 direction;
	u8 zero_14[0xc];
	__le64 size;
	__le32 word_28;
	__le32 zero_2c;
};

static_assert(sizeof(struct h14_generic_entry) == 0x30);

#define H14_DIRECTION_IN	1
#define H14_DIRECTION_OUT	2
#define H14_GENERIC_WORD_04	0x10
#define H14_GENERIC_WORD_28	0xffff

struct h14_generic {
	__le32 present;
	__le32 word_04;
	u8 zero_08[0x1fc];
	__le32 count;
	struct h14_generic_entry entries[];
};

static_assert(sizeof(struct h14_generic) == 0x208);

struct h14_operation {
	__le32 present;
	u8 zero_04[8];
	__le32 count;
	struct {
		__le32 tile;
		__le32 id;
	} pairs[0x80];
};

static_assert(sizeof(struct h14_operation) == 0x410);

struct h14_properties {
	__le32 present;
	u8 zero_04[8];
	__le32 task_count;
	u8 zero_10[8];
	__le64 text_offset;
	__le64 text_size;
};

static_assert(sizeof(struct h14_properties) == 0x28);

#endif
