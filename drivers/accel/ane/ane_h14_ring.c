// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The rings: commands to the firmware, and its requests and events. There are no
 * head or tail registers; each side keeps a cursor, and a slot's lowest bit says
 * whose turn it is. The caller owns the engine, and only the functions that wait
 * may sleep.
 */

#include <linux/delay.h>
#include <linux/iopoll.h>

#include "ane_h14_heap.h"
#include "ane_h14_regs.h"
#include "ane_h14_ring.h"
#include "ane_mapping.h"

#define H14_COMMAND_POLL_US	50

/* A free can come after the reply to the command that caused it. */
#define H14_QUIET_MS		10
#define H14_QUIET_POLL_US	500

static const struct {
	const char *name;
	enum h14_channel_type type;
	u32 slots;
	u32 offset;
} ane_h14_channels[H14_CHANNEL_COUNT] = {
	[H14_TERMINAL] = { "TERMINAL", H14_LOG, 0x300, 0x800 },
	[H14_IO] = { "IO", H14_HOST_ASKS, 16, 0xc800 },
	[H14_DEBUG] = { "DEBUG", H14_HOST_ASKS, 8, 0xcc00 },
	[H14_BUF_H2T] = { "BUF_H2T", H14_HOST_ASKS, 64, 0xce00 },
	[H14_BUF_T2H] = { "BUF_T2H", H14_FIRMWARE_ASKS, 64, 0xde00 },
	[H14_SHAREDMALLOC] = { "SHAREDMALLOC", H14_FIRMWARE_ASKS, 8, 0xee00 },
	[H14_IO_T2H] = { "IO_T2H", H14_FIRMWARE_ASKS, 64, 0xf000 },
	[H14_DATA_CHAIN_H2T] = { "DATA_CHAIN_H2T", H14_HOST_ASKS, 16, 0x10000 },
};

/* A slot's words, read once so that they can't change between check and use */
struct ane_h14_message {
	u64 address;
	u64 size;
	u64 extra;
};

static struct h14_slot *ane_h14_ring(struct ane_h14 *h14, enum h14_channel_id id)
{
	return h14->ipc->cpu.vaddr + ane_h14_channels[id].offset;
}

static struct ane_h14_message ane_h14_peek(struct ane_h14 *h14, enum h14_channel_id id)
{
	struct h14_slot *slot = ane_h14_ring(h14, id) + h14->cursors[id];
	struct ane_h14_message message;

	message.address = le64_to_cpu(READ_ONCE(slot->address));
	/* The firmware writes the first word last. */
	dma_rmb();
	message.size = le64_to_cpu(READ_ONCE(slot->size));
	message.extra = le64_to_cpu(READ_ONCE(slot->extra));

	return message;
}

static void ane_h14_send(struct ane_h14 *h14, enum h14_channel_id id,
			 struct ane_h14_message message)
{
	struct h14_slot *slot = ane_h14_ring(h14, id) + h14->cursors[id];

	WRITE_ONCE(slot->size, cpu_to_le64(message.size));
	WRITE_ONCE(slot->extra, cpu_to_le64(message.extra));
	/* The first word hands over the rest, and all that the slot points to. */
	wmb();
	WRITE_ONCE(slot->address, cpu_to_le64(message.address));
	/* The firmware looks as soon as it is rung. */
	wmb();
	ane_write(h14->ane, ASC_DOORBELL, BIT(id));
}

static void ane_h14_advance(struct ane_h14 *h14, enum h14_channel_id id)
{
	h14->cursors[id] = (h14->cursors[id] + 1) % ane_h14_channels[id].slots;
}

static bool ane_h14_channel_matches(struct ane_h14 *h14, enum h14_channel_id id)
{
	const struct h14_channel *entry = (struct h14_channel *)h14->ipc->cpu.vaddr + id;

	return !strncmp(entry->name, ane_h14_channels[id].name, sizeof(entry->name)) &&
	       le32_to_cpu(entry->type) == ane_h14_channels[id].type &&
	       le32_to_cpu(entry->doorbell) == id &&
	       le64_to_cpu(entry->slots) == ane_h14_channels[id].slots &&
	       le64_to_cpu(entry->ring) == ane_mapping_address(h14->ipc) +
					   ane_h14_channels[id].offset;
}

/* Compares the firmware's table with ours, which is the only one used afterwards. */
int ane_h14_rings_open(struct ane_h14 *h14)
{
	for (unsigned int id = 0; id < H14_CHANNEL_COUNT; id++) {
		if (!ane_h14_channel_matches(h14, id))
			return ane_h14_blame(h14, "its channel table is not the known one", -EIO);
	}

	for (unsigned int id = 0; id < H14_CHANNEL_COUNT; id++) {
		h14->cursors[id] = 0;
		if (ane_h14_channels[id].type != H14_HOST_ASKS)
			continue;

		/* It would run a zeroed slot as a command, and crash. */
		for (u32 i = 0; i < ane_h14_channels[id].slots; i++)
			ane_h14_ring(h14, id)[i] = (struct h14_slot){ cpu_to_le64(H14_SLOT_DONE) };
	}

	return 0;
}

/* Returns 1 if a request was waiting and was answered, 0, -EAGAIN or -EIO. */
static int ane_h14_serve_one(struct ane_h14 *h14)
{
	struct ane_h14_message request = ane_h14_peek(h14, H14_SHAREDMALLOC);
	struct ane_h14_message answer = { .address = H14_SLOT_DONE };
	u32 address;
	int ret;

	if (request.address & H14_SLOT_DONE || (!request.address && !request.size))
		return 0;

	if (!request.address && request.extra <= U32_MAX) {
		ret = ane_h14_heap_alloc(h14, request.size, &address);
		if (ret)
			return ret;

		answer.address |= address;
		answer.extra = ++h14->last_handle;
	} else if (!request.address || request.size || request.extra) {
		return ane_h14_blame(h14, "it made a memory request of no known form", -EIO);
	}

	ane_h14_send(h14, H14_SHAREDMALLOC, answer);
	ane_h14_advance(h14, H14_SHAREDMALLOC);
	if (request.address)
		ane_h14_heap_free(h14, request.address);

	return 1;
}

/* Serves at most one lap of memory requests. Returns whether there were any, or -EIO. */
int ane_h14_serve_memory(struct ane_h14 *h14)
{
	u32 pending = ane_read(h14->ane, ASC_PENDING);
	bool any = false;

	if (pending) {
		ane_write(h14->ane, ASC_ACK, pending);
		/* Whatever is posted after the rings are read must notify again. */
		mb();
	}

	for (u32 i = 0; i < ane_h14_channels[H14_SHAREDMALLOC].slots; i++) {
		int ret = ane_h14_serve_one(h14);

		if (ret == -EAGAIN)
			return true;
		if (ret < 0)
			return ret;
		if (!ret)
			break;
		any = true;
	}

	return any;
}

int ane_h14_serve_until_quiet(struct ane_h14 *h14)
{
	ktime_t deadline = ktime_add_ms(ktime_get(), H14_COMMAND_TIMEOUT_MS);
	ktime_t quiet = ktime_add_ms(ktime_get(), H14_QUIET_MS);

	for (;;) {
		ktime_t now = ktime_get();
		int ret = ane_h14_serve_memory(h14);

		if (ret < 0)
			return ret;
		if (ret)
			quiet = ktime_add_ms(ktime_get(), H14_QUIET_MS);
		else if (ktime_after(now, quiet))
			return 0;
		if (ret && ktime_after(now, deadline))
			return ane_h14_blame(h14, "its memory requests never end", -ETIMEDOUT);

		fsleep(H14_QUIET_POLL_US);
		ane_h14_heap_await(h14);
	}
}

static void *ane_h14_find_payload(struct ane_h14 *h14, const struct ane_h14_message *message)
{
	u64 offset = message->address - ane_mapping_address(h14->ipc);

	if (!message->size)
		return NULL;
	if (ane_mapping_holds(h14->ipc, offset, message->size))
		return h14->ipc->cpu.vaddr + offset;

	return ane_h14_heap_find(h14, message->address, message->size);
}

static int ane_h14_call_event(struct ane_h14 *h14, const void *payload, u64 size)
{
	struct ane_h14_call *call = &h14->call;
	struct h14_event event;

	if (!call->active)
		return 0;
	if (size < sizeof(event))
		return ane_h14_blame(h14, "it posted an event that is too short", -EIO);

	memcpy(&event, payload, sizeof(event));
	if (le32_to_cpu(event.kind) != H14_EVENT_CALL)
		return 0;

	if (le64_to_cpu(event.cookie) != H14_CALL_COOKIE ||
	    le32_to_cpu(event.program) != call->program ||
	    le32_to_cpu(event.process) != call->process)
		return ane_h14_blame(h14, "it posted an event for a call that was not made", -EIO);

	if (le32_to_cpu(event.state) == H14_CALL_FINISHED)
		call->finished = true;
	else if (le32_to_cpu(event.state) != H14_CALL_DISPATCHED)
		return ane_h14_blame(h14, "it says that the call failed", -EIO);

	return 0;
}

static int ane_h14_drain(struct ane_h14 *h14, enum h14_channel_id id)
{
	for (u32 i = 0; i < ane_h14_channels[id].slots; i++) {
		struct ane_h14_message message = ane_h14_peek(h14, id);
		const void *payload;
		int ret;

		if (!message.address || message.address & H14_SLOT_DONE)
			break;

		payload = ane_h14_find_payload(h14, &message);
		if (!payload)
			return ane_h14_blame(h14, "it posted an event outside its memory", -EIO);

		ret = id == H14_IO_T2H ? ane_h14_call_event(h14, payload, message.size) : 0;
		if (ret)
			return ret;

		message.address |= H14_SLOT_DONE;
		ane_h14_send(h14, id, message);
		ane_h14_advance(h14, id);
	}

	return 0;
}

int ane_h14_take_events(struct ane_h14 *h14)
{
	int ret = ane_h14_drain(h14, H14_BUF_T2H);

	return ret ? ret : ane_h14_drain(h14, H14_IO_T2H);
}

/* Returns the zeroed command, for the caller to fill in. The reply overwrites it. */
void *ane_h14_command_begin(struct ane_h14 *h14, enum h14_command_id id, size_t size)
{
	struct h14_header *header = h14->command->cpu.vaddr;

	ane_pm_assert_owner(h14->ane);

	memset(h14->command->cpu.vaddr, 0, ane_mapping_size(h14->command));
	header->id = cpu_to_le16(id);
	h14->command_id = id;
	h14->command_size = size;

	return header;
}

int ane_h14_command_post(struct ane_h14 *h14)
{
	int ret = ane_h14_serve_memory(h14);

	if (ret < 0)
		return ret;
	if (!(ane_h14_peek(h14, H14_IO).address & H14_SLOT_DONE))
		return ane_h14_blame(h14, "its command ring was overwritten", -EIO);

	ane_h14_send(h14, H14_IO, (struct ane_h14_message){
		ane_mapping_address(h14->command), h14->command_size, h14->command_size
	});
	h14->command_pending = true;
	return 0;
}

/* Returns -EINPROGRESS, 0, -EREMOTEIO if a healthy firmware refused, or -EIO. */
int ane_h14_command_poll(struct ane_h14 *h14)
{
	const struct h14_header *header = h14->command->cpu.vaddr;
	struct ane_h14_message reply;
	int ret = ane_h14_serve_memory(h14);

	if (ret < 0)
		return ret;

	reply = ane_h14_peek(h14, H14_IO);
	if (!(reply.address & H14_SLOT_DONE))
		return -EINPROGRESS;

	h14->command_pending = false;
	if (reply.address != (ane_mapping_address(h14->command) | H14_SLOT_DONE) ||
	    reply.size != h14->command_size || reply.extra ||
	    le16_to_cpu(header->id) != h14->command_id)
		return ane_h14_blame(h14, "its reply does not fit the command", -EIO);

	ane_h14_advance(h14, H14_IO);
	return header->status ? ane_h14_blame(h14, "it refused a command", -EREMOTEIO) : 0;
}

static int ane_h14_command_poll_with_memory(struct ane_h14 *h14)
{
	ane_h14_heap_await(h14);

	return ane_h14_command_poll(h14);
}

/* Posts the command and waits. Returns as ane_h14_command_poll() does, or -ETIMEDOUT. */
int ane_h14_command_run(struct ane_h14 *h14, unsigned int timeout_ms)
{
	int ret = ane_h14_command_post(h14);

	if (ret)
		return ret;

	if (read_poll_timeout(ane_h14_command_poll_with_memory, ret, ret != -EINPROGRESS,
			      H14_COMMAND_POLL_US, timeout_ms * USEC_PER_MSEC, false, h14))
		return ane_h14_blame(h14, "it did not answer a command", -ETIMEDOUT);
	if (ret == -EIO)
		return ret;

	return ane_h14_take_events(h14) ? -EIO : ret;
}
