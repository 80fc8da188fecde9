// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Programs as the firmware knows them. The kernel builds all that describes one,
 * so a client gives only tasks and constants. The firmware holds a limited number
 * and forgets them all at a restart, so a program is loaded whenever it is needed,
 * which takes no memory from the system.
 */

#include <linux/kmemleak.h>
#include <linux/slab.h>

#include "ane_client.h"
#include "ane_h14_boot.h"
#include "ane_h14_program.h"
#include "ane_h14_ring.h"

/* Each section has a page of its own, and the page after each is mapped. */
enum ane_h14_page {
	H14_PAGE_GENERIC,
	H14_PAGE_OPERATION,
	H14_PAGE_PROCEDURE,
	H14_PAGE_PROPERTIES,
	H14_PAGE_NO_CONSTANTS,
	H14_PAGE_COUNT
};

/* The same in every program on record; the meaning of the words is unknown. */
static const u32 ane_h14_procedure[] = {
	1, 0, 0x18, 0, 0x20, 0, 1, 3, 0, 0, 1, 0, 0xffffffff, 4,
};

static void ane_h14_list_arguments(struct ane_h14_program *own, const struct ane_program *program)
{
	u32 next_scratch = H14_BUFFER_FIRST_SCRATCH;
	u32 next_tensor = H14_BUFFER_FIRST_INPUT;
	bool first_output = true;

	for (u32 role = DRM_ANE_TILE_INPUT; role <= DRM_ANE_TILE_SCRATCH; role++) {
		for (u32 i = 0; i < program->tile_count; i++) {
			const struct drm_ane_tile *tile = &program->tiles[i];
			struct ane_h14_argument *argument;

			if (tile->role != role)
				continue;

			argument = &own->arguments[own->argument_count++];
			argument->tile = tile->index;
			argument->is_output = role == DRM_ANE_TILE_OUTPUT;
			argument->size = PAGE_ALIGN(tile->size);

			if (role == DRM_ANE_TILE_SCRATCH)
				argument->id = next_scratch++;
			else if (argument->is_output && first_output)
				argument->id = H14_BUFFER_FIRST_OUTPUT;
			else
				argument->id = next_tensor++;
			first_output &= !argument->is_output;
		}
	}
}

static void *ane_h14_page(struct ane_h14_program *own, enum ane_h14_page page)
{
	return own->parts[H14_PART_SECTIONS]->cpu.vaddr + page * PAGE_SIZE;
}

static void ane_h14_build_sections(struct ane_h14_program *own, const struct ane_chain *chain)
{
	struct h14_operation *operation = ane_h14_page(own, H14_PAGE_OPERATION);
	struct h14_properties *properties = ane_h14_page(own, H14_PAGE_PROPERTIES);
	struct h14_generic *generic = ane_h14_page(own, H14_PAGE_GENERIC);
	u8 ids[ANE_TILE_COUNT] = { [ANE_TILE_CONSTANTS] = H14_SECTION_KERNEL };
	unsigned long used = chain->used;
	unsigned int tile, count = 0;

	generic->present = cpu_to_le32(1);
	generic->word_04 = cpu_to_le32(H14_GENERIC_WORD_04);
	generic->count = cpu_to_le32(own->argument_count);
	for (u32 i = 0; i < own->argument_count; i++) {
		const struct ane_h14_argument *argument = &own->arguments[i];

		ids[argument->tile] = argument->id;
		generic->entries[i] = (struct h14_generic_entry){
			.present = cpu_to_le32(1),
			.id = cpu_to_le32(argument->id),
			.is_output = cpu_to_le32(argument->is_output),
			.direction = cpu_to_le32(argument->is_output ? H14_DIRECTION_OUT :
								       H14_DIRECTION_IN),
			.size = cpu_to_le64(argument->size),
			.word_28 = cpu_to_le32(H14_GENERIC_WORD_28),
		};
	}

	for_each_set_bit(tile, &used, ANE_TILE_COUNT) {
		operation->pairs[count].tile = cpu_to_le32(tile);
		operation->pairs[count++].id = cpu_to_le32(ids[tile]);
	}
	operation->present = cpu_to_le32(1);
	operation->count = cpu_to_le32(count);

	for (unsigned int i = 0; i < ARRAY_SIZE(ane_h14_procedure); i++)
		((__le32 *)ane_h14_page(own, H14_PAGE_PROCEDURE))[i] =
			cpu_to_le32(ane_h14_procedure[i]);

	properties->present = cpu_to_le32(1);
	properties->task_count = cpu_to_le32(chain->count);
	properties->text_size = cpu_to_le64(chain->size);
}

void ane_h14_program_free(struct ane_h14_program *own)
{
	for (unsigned int i = 0; i < H14_PART_COUNT; i++)
		ane_mapping_put(own->parts[i]);
	kfree(own);
}

/* The firmware is known not to have the program. */
static void ane_h14_forget(struct ane_h14 *h14, struct ane_h14_program *own)
{
	ane_mappings_leave(own->parts, H14_PART_COUNT);
	list_del_init(&own->link);
	h14->resident_count--;
}

/* Returns the command's result, after a recovery if the firmware can't be trusted any more. */
static int ane_h14_recover_if_failed(struct ane_h14 *h14, int ret)
{
	if (ret)
		ane_recover(h14->ane, NULL, ret);

	return ret == -EREMOTEIO ? -EIO : ret;
}

/* Takes in the reply, with result @ret, to the command about &ane_h14.subject. */
static int ane_h14_take_reply(struct ane_h14 *h14, int ret)
{
	const struct h14_process *process = h14->command->cpu.vaddr;
	const struct h14_load *load = h14->command->cpu.vaddr;
	struct ane_h14_program *own = h14->subject;

	if (ret == -EREMOTEIO && h14->command_id == H14_LOAD_PROGRAM)
		ane_h14_forget(h14, own);
	if (ret)
		return ret;

	switch (h14->command_id) {
	case H14_LOAD_PROGRAM:
		own->id = le32_to_cpu(READ_ONCE(load->program));
		return own->id == H14_NO_ID ? ane_h14_blame(h14, "it gave no program", -EIO) : 0;
	case H14_CREATE_PROCESS:
		own->process = le32_to_cpu(READ_ONCE(process->process));
		return own->process == H14_NO_ID ? ane_h14_blame(h14, "it gave no process", -EIO) :
						   0;
	case H14_TERMINATE_PROCESS:
		own->process = H14_NO_ID;
		return ane_h14_serve_until_quiet(h14);
	case H14_DESTROY_PROGRAM:
		ret = ane_h14_serve_until_quiet(h14);
		if (!ret)
			ane_h14_forget(h14, own);
		return ret;
	default:
		return 0;
	}
}

/* Looks for the reply to a command that timed out. Returns as &ane_backend.catch_up does. */
int ane_h14_take_late_reply(struct ane_h14 *h14)
{
	bool may_refuse = h14->command_id == H14_LOAD_PROGRAM ||
			  h14->command_id == H14_CREATE_PROCESS;
	int ret = ane_h14_take_reply(h14, ane_h14_command_poll(h14));

	if (ret == -EREMOTEIO && may_refuse)
		return 0;

	return !ret || ret == -EINPROGRESS ? ret : -EIO;
}

static int ane_h14_run_command(struct ane_h14 *h14, struct ane_h14_program *own,
			       unsigned int timeout_ms)
{
	h14->subject = own;

	return ane_h14_take_reply(h14, ane_h14_command_run(h14, timeout_ms));
}

static int ane_h14_process_command(struct ane_h14 *h14, struct ane_h14_program *own,
				   enum h14_command_id id)
{
	size_t size = id == H14_DESTROY_PROGRAM ? offsetof(struct h14_process, process) :
						  sizeof(struct h14_process);
	struct h14_process *command = ane_h14_command_begin(h14, id, size);

	command->program = cpu_to_le32(own->id);
	if (id != H14_DESTROY_PROGRAM)
		command->process = cpu_to_le32(own->process);

	return ane_h14_run_command(h14, own, H14_COMMAND_TIMEOUT_MS);
}

/* From here on, the caller owns the engine and holds its power. */
int ane_h14_evict(struct ane_h14 *h14, struct ane_h14_program *own)
{
	int ret = 0;

	if (own->process != H14_NO_ID)
		ret = ane_h14_process_command(h14, own, H14_TERMINATE_PROCESS);
	if (!ret)
		ret = ane_h14_process_command(h14, own, H14_DESTROY_PROGRAM);

	return ane_h14_recover_if_failed(h14, ret);
}

/* Evicts the program that ran longest ago, but for @keep. Returns -ENOSPC if there is none. */
int ane_h14_evict_another(struct ane_h14 *h14, struct ane_h14_program *keep)
{
	struct ane_h14_program *own;

	list_for_each_entry(own, &h14->resident, link) {
		if (own != keep)
			return ane_h14_evict(h14, own);
	}

	return -ENOSPC;
}

/* As ane_mappings_enter(), but evicts programs other than @keep to find addresses. */
int ane_h14_enter(struct ane_h14 *h14, struct ane_h14_program *keep,
		  struct ane_mapping *const *mappings, unsigned int count)
{
	int ret;

	while ((ret = ane_mappings_enter(mappings, count)) == -ENOSPC) {
		ret = ane_h14_evict_another(h14, keep);
		if (ret)
			break;
	}

	return ret;
}

static void ane_h14_set_section(struct h14_load *load, u32 id, u32 address, u32 size)
{
	load->sections[id - 1] = h14_buffer(id, address, size);
}

static int ane_h14_load(struct ane_h14 *h14, const struct ane_program *program)
{
	struct h14_load *load = ane_h14_command_begin(h14, H14_LOAD_PROGRAM, sizeof(*load));
	struct ane_h14_program *own = program->priv;
	u32 base = ane_mapping_address(own->parts[H14_PART_SECTIONS]);

	ane_h14_set_section(load, H14_SECTION_GENERIC, base + H14_PAGE_GENERIC * PAGE_SIZE,
			    struct_size_t(struct h14_generic, entries, own->argument_count));
	if (program->constants)
		ane_h14_set_section(load, H14_SECTION_KERNEL,
				    ane_mapping_address(program->constants) +
				    program->constants_offset, program->constants_size);
	else
		ane_h14_set_section(load, H14_SECTION_KERNEL,
				    base + H14_PAGE_NO_CONSTANTS * PAGE_SIZE, PAGE_SIZE);
	ane_h14_set_section(load, H14_SECTION_TEXT, ane_mapping_address(program->buffer),
			    program->chain.size);
	ane_h14_set_section(load, H14_SECTION_OPERATION, base + H14_PAGE_OPERATION * PAGE_SIZE,
			    sizeof(struct h14_operation));
	ane_h14_set_section(load, H14_SECTION_PROCEDURE, base + H14_PAGE_PROCEDURE * PAGE_SIZE,
			    sizeof(ane_h14_procedure));
	ane_h14_set_section(load, H14_SECTION_PROPERTIES, base + H14_PAGE_PROPERTIES * PAGE_SIZE,
			    sizeof(struct h14_properties));
	load->program = cpu_to_le32(H14_NO_ID);

	return ane_h14_run_command(h14, own, H14_LOAD_TIMEOUT_MS);
}

/*
 * Chooses the program that makes room for @next: as a rule, the one that ran
 * longest ago. But in a loop of more programs than fit, that one is due next, and
 * every job would wait for an eviction. So if @next has come back after as many
 * turns as the time before, and no resident program has sat idle meanwhile, take
 * the one of that loop that has just run. Nine programs in eight places then need
 * an eviction for every eighth job, which is the fewest possible.
 */
static struct ane_h14_program *ane_h14_choose_victim(struct ane_h14 *h14,
						     const struct ane_h14_program *next)
{
	struct ane_h14_program *oldest = list_first_entry(&h14->resident, typeof(*oldest), link);
	struct ane_h14_program *own;

	if (h14->turn + 1 - next->last_turn != next->period || oldest->last_turn < next->last_turn)
		return oldest;

	list_for_each_entry_reverse(own, &h14->resident, link) {
		if (own->period == next->period)
			return own;
	}

	return oldest;
}

static int ane_h14_make_room_and_load(struct ane_h14 *h14, struct ane_program *program)
{
	struct ane_h14_program *own = program->priv;
	int ret = ane_h14_boot(h14);

	if (!ret && h14->resident_count == h14->soc->max_resident)
		ret = ane_h14_evict(h14, ane_h14_choose_victim(h14, own));
	if (!ret)
		ret = ane_h14_enter(h14, own, own->parts, H14_PART_COUNT);
	if (ret)
		return ret;

	/* Listed first, so that it stays mapped if the firmware fails with it half loaded. */
	list_add_tail(&own->link, &h14->resident);
	h14->resident_count++;
	own->process = H14_NO_ID;

	ret = ane_h14_load(h14, program);
	return ret == -EREMOTEIO ? -EIO : ane_h14_recover_if_failed(h14, ret);
}

/* Boots, evicts and loads as needed, until the program can be called. */
int ane_h14_make_resident(struct ane_program *program)
{
	struct ane_h14_program *own = program->priv;
	struct ane_h14 *h14 = program->ane->priv;
	int ret;

	if (unlikely(!ane_h14_is_resident(own))) {
		ret = ane_h14_make_room_and_load(h14, program);
		if (ret)
			return ane_note_error(h14->ane, ret);
	}

	ane_h14_touch(h14, own);
	if (likely(own->process != H14_NO_ID))
		return 0;

	ret = ane_h14_process_command(h14, own, H14_CREATE_PROCESS);
	if (ret != -EREMOTEIO)
		return ane_h14_recover_if_failed(h14, ret);

	ret = ane_h14_evict(h14, own);
	return ane_note_error(h14->ane, ret ? ret : -EIO);
}

int ane_h14_program_init(struct ane_program *program)
{
	struct ane_h14_program *own __free(kfree) = kzalloc_obj(*own, GFP_KERNEL_ACCOUNT);
	struct ane_mapping *sections;

	if (!own)
		return -ENOMEM;

	sections = ane_mapping_create_private(program->buffer->client, H14_PAGE_COUNT * PAGE_SIZE,
					      true);
	if (IS_ERR(sections))
		return PTR_ERR(sections);

	INIT_LIST_HEAD(&own->link);
	own->parts[H14_PART_SECTIONS] = sections;
	own->parts[H14_PART_TEXT] = ane_mapping_get(program->buffer);
	own->parts[H14_PART_CONSTANTS] = ane_mapping_get(program->constants);
	ane_h14_list_arguments(own, program);
	ane_h14_build_sections(own, &program->chain);

	program->priv = no_free_ptr(own);
	return 0;
}

/* The firmware's power has been seen off. */
void ane_h14_forget_programs(struct ane_h14 *h14)
{
	struct ane_h14_program *own, *next;

	list_for_each_entry_safe(own, next, &h14->resident, link)
		ane_h14_forget(h14, own);
}

/* Any that are still resident are so in a firmware that could not be stopped. */
void ane_h14_programs_fini(struct ane_h14 *h14)
{
	struct ane_h14_program *own;

	guard(ane_owner)(h14->ane);

	list_for_each_entry(own, &h14->resident, link) {
		for (unsigned int i = 0; i < H14_PART_COUNT; i++)
			ane_mapping_abandon(own->parts[i]);
		kmemleak_not_leak(own);
	}
}
