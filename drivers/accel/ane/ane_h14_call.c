// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * One call of a resident program. The caller owns the engine, and nothing here sleeps.
 */

#include "ane_h14_call.h"
#include "ane_h14_program.h"
#include "ane_h14_ring.h"
#include "ane_job.h"

/* A failure shows at the first poll. */
void ane_h14_call_start(struct ane_program *program, const struct ane_binding *bindings)
{
	struct ane_h14_program *own = program->priv;
	struct ane_h14 *h14 = program->ane->priv;
	struct h14_call *call;
	int ret;

	ane_dart_mask(h14->ane);

	call = ane_h14_command_begin(h14, H14_PROCEDURE_CALL,
				     struct_size(call, buffers, own->argument_count));
	call->program = cpu_to_le32(own->id);
	call->process = cpu_to_le32(own->process);
	call->priority = cpu_to_le32(H14_CALL_PRIORITY);
	call->cookie = cpu_to_le64(H14_CALL_COOKIE);
	call->buffer_count = cpu_to_le32(own->argument_count);

	for (u32 i = 0; i < own->argument_count; i++) {
		const struct ane_h14_argument *argument = &own->arguments[i];

		call->buffers[i] = h14_buffer(argument->id,
					      ane_binding_address(&bindings[argument->tile]),
					      argument->size);
		call->buffers[i].is_output = cpu_to_le32(argument->is_output);
	}

	ret = ane_h14_command_post(h14);
	h14->call = (struct ane_h14_call){
		.program = own->id,
		.process = own->process,
		.reply = ret ? ret : -EINPROGRESS,
		.active = true,
	};
}

/*
 * Returns as &ane_backend.poll does. The reply only says that the call is queued.
 * An event says that it is done.
 */
int ane_h14_call_poll(struct ane_h14 *h14)
{
	struct ane_h14_call *call = &h14->call;
	int ret;

	if (call->reply == -EINPROGRESS)
		call->reply = ane_h14_command_poll(h14);
	else if (!call->reply && ane_h14_serve_memory(h14) < 0)
		return -EIO;

	/* A refused call never ran, so there is nothing to recover from. */
	if (call->reply)
		return call->reply == -EREMOTEIO ? 0 : call->reply;

	ret = ane_h14_take_events(h14);
	if (ret)
		return ret;

	return call->finished ? 0 : -EINPROGRESS;
}

/* A call can fault and still finish, with wrong outputs and no word from the firmware. */
bool ane_h14_call_went_wrong(struct ane_h14 *h14)
{
	return ane_dart_faulted(h14->ane) || h14->call.reply;
}

/* The call is over, and ane_h14_call_went_wrong() has looked at the DARTs since. */
void ane_h14_call_end(struct ane_h14 *h14)
{
	struct ane_device *ane = h14->ane;

	if (unlikely(ane->dart.fault.status))
		ane_dart_acknowledge(ane);
	ane_dart_unmask(ane);

	h14->call.active = false;
	h14->detail = NULL;
}
