// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The part of the bridge for devices, programs, buffers and fences.
#include "bridge.h"

#include <ane/reference.h>
#include <ane/version.h>

using namespace bridge;

namespace
{

// The structs below are repeated in _native.py.

struct DeviceFacts {
	const char *name;
	const char *path;
	uint64_t chip, generation, simulated, isolation, recovery, firmware;
};

struct LimitFacts {
	uint64_t bufferSize, pinnedSize, devicePinnedSize, buffers, programs, tasks, chainSize,
		syncs, queuedJobs;
	double minTimeout, maxTimeout, defaultTimeout;
};

struct StateFacts {
	uint64_t powered, wedged, firmwareRunning, jobs, timeouts, faults, recoveries, pinnedSize;
	double busy;
};

struct ProgramFacts {
	const char *name;
	const char *compiler;
	uint64_t generation, tasks, constantsSize, inputs, outputs;
};

struct TensorFacts {
	const char *name;
	uint64_t size, n, c, h, w, batchStride, planeStride, rowStride, element, interleave;
};

struct BufferFacts {
	void *address;
	uint64_t size, writable;
};

ane::Tensor &tensorOf(Object *network, size_t index)
{
	return bridge::tensorOf(get<ane::Network>(*network), index);
}

/// A program's network and a loaded model are run alike.
template <typename Work>
void withLoaded(Object *object, Work work)
{
	if (auto *model = get_if<ane::LoadedModel>(object))
		work(*model);
	else
		work(get<ane::Network>(*object));
}

} // namespace

extern "C" {

const char *anepy_version()
{
	return ane::version();
}

const char *anepy_message()
{
	return text.c_str();
}

void anepy_release(Object *object)
{
	delete object;
}

int anepy_device_open(size_t index, const char *path, Object **result)
{
	return create(result, [&] {
		return path ? ane::Device::openNode(path)
			    : ane::Device::open(
				      static_cast<unsigned>(std::min<size_t>(index, INT32_MAX)));
	});
}

int anepy_device_simulate(size_t generation, Object **result)
{
	return create(result, [&] {
		return generation != 0
			       ? ane::Device::simulate(static_cast<ane::Generation>(generation))
			       : ane::Device::simulate();
	});
}

int anepy_device_facts(Object *device, DeviceFacts *facts, LimitFacts *limitFacts)
{
	return guarded([&] {
		const ane::DeviceInfo &info = get<ane::Device>(*device).info();
		const ane::Limits &limits = get<ane::Device>(*device).limits();
		text = toString(info);
		*facts = { text.c_str(),
			   info.path.c_str(),
			   info.chip,
			   static_cast<uint64_t>(info.generation.value_or(ane::Generation{})),
			   info.simulated,
			   info.isolation,
			   info.recovery,
			   info.firmware };
		*limitFacts = { limits.bufferSize,
				limits.pinnedSize,
				limits.devicePinnedSize,
				limits.buffers,
				limits.programs,
				limits.tasks,
				limits.chainSize,
				limits.syncs,
				limits.queuedJobs,
				seconds(limits.minTimeout),
				seconds(limits.maxTimeout),
				seconds(limits.defaultTimeout) };
	});
}

int anepy_device_state(Object *device, StateFacts *facts)
{
	return guarded([&] {
		const ane::DeviceState state = get<ane::Device>(*device).state();
		*facts = { state.powered,    state.wedged,     state.firmwareRunning,
			   state.jobs,       state.timeouts,   state.faults,
			   state.recoveries, state.pinnedSize, seconds(state.busy) };
	});
}

/// @p constants may be null.
int anepy_device_load(Object *object, Object *loaded, Object *constants, size_t offset,
		      Object **result)
{
	return create(result, [&] {
		const auto &device = get<ane::Device>(*object);
		const auto &program = get<ane::Program>(*loaded);
		return constants ? device.load(program, get<ane::Buffer>(*constants), offset)
				 : device.load(program);
	});
}

int anepy_device_allocate(Object *device, size_t size, Object **result)
{
	return create(result, [&] { return get<ane::Device>(*device).allocate(size); });
}

int anepy_device_import_buffer(Object *device, int fd, Object **result)
{
	return create(result, [&] { return get<ane::Device>(*device).importDmaBuf(fd); });
}

int anepy_device_import_fence(Object *device, int fd, Object **result)
{
	return create(result, [&] { return get<ane::Device>(*device).importSyncFile(fd); });
}

int anepy_program_read(const char *path, size_t tileShift, Object **result)
{
	return create(result, [&] {
		return ane::Program::read(path, { static_cast<unsigned>(tileShift) });
	});
}

int anepy_program_parse(const std::byte *bytes, size_t size, size_t tileShift, Object **result)
{
	return create(result, [&] {
		return ane::Program::parse({ bytes, bytes + size }, "program",
					   { static_cast<unsigned>(tileShift) });
	});
}

int anepy_program_builtin(const char *name, size_t generation, Object **result)
{
	return create(result, [&] {
		return ane::reference::make(static_cast<ane::Generation>(generation), name).program;
	});
}

int anepy_program_facts(Object *object, ProgramFacts *facts)
{
	return guarded([&] {
		const auto &program = get<ane::Program>(*object);
		*facts = { program.name().c_str(),
			   program.compiler().c_str(),
			   static_cast<uint64_t>(program.generation()),
			   program.taskCount(),
			   program.constantsSize(),
			   program.inputs().size(),
			   program.outputs().size() };
	});
}

int anepy_program_tensor(Object *object, size_t index, TensorFacts *facts)
{
	return guarded([&] {
		const auto &program = get<ane::Program>(*object);
		const size_t inputs = program.inputs().size();
		const ane::Tile &tile = index < inputs ? program.inputs()[index]
						       : program.outputs().at(index - inputs);
		const auto &[shape, batch, plane, row, element, interleave] = tile.layout;
		*facts = { tile.name.c_str(),
			   tile.size,
			   shape.n,
			   shape.c,
			   shape.h,
			   shape.w,
			   batch,
			   plane,
			   row,
			   static_cast<uint64_t>(element),
			   interleave };
	});
}

int anepy_program_constants(Object *object, std::byte *into)
{
	return guarded([&] {
		const auto &program = get<ane::Program>(*object);
		program.readConstants({ into, program.constantsSize() });
	});
}

/// For a run that Python itself refused.
int anepy_network_refuse(Object *object, const char *reason)
{
	return guarded([&] {
		withLoaded(object, [&](auto &network) {
			for (auto &output : network.outputs())
				output.markFailed({ EINVAL, reason });
		});
	});
}

/// Blocks if @p result is null.
int anepy_network_run(Object *object, size_t milliseconds, Object **after, size_t count,
		      Object **result)
{
	return guarded([&] {
		std::vector<ane::Fence> fences;
		for (const Object *fence : std::span(after, count))
			fences.push_back(get<ane::Fence>(*fence));

		const ane::RunOptions options = { std::chrono::milliseconds(milliseconds), fences };
		withLoaded(object, [&](auto &network) {
			if (result)
				*result = new Object(network.start(options));
			else
				network.run(options);
		});
	});
}

int anepy_tensor_write(Object *network, size_t index, const void *values, size_t itemSize)
{
	return guarded([&] {
		ane::Tensor &tensor = tensorOf(network, index);
		const size_t count = tensor.shape().elements();
		if (itemSize == sizeof(float))
			tensor.write(std::span(static_cast<const float *>(values), count));
		else
			tensor.write(std::span(static_cast<const ane::Half *>(values), count));
	});
}

int anepy_tensor_read(Object *network, size_t index, void *values, size_t itemSize)
{
	return guarded([&] {
		const ane::Tensor &tensor = tensorOf(network, index);
		const size_t count = tensor.shape().elements();
		if (itemSize == sizeof(float))
			tensor.read(std::span(static_cast<float *>(values), count));
		else
			tensor.read(std::span(static_cast<ane::Half *>(values), count));
	});
}

/// Waits and fails as a view of the tensor must.
int anepy_tensor_settle(Object *network, size_t index)
{
	return guarded([&] { tensorOf(network, index).bytes(); });
}

int anepy_tensor_mark_written(Object *network, size_t index)
{
	return guarded([&] { tensorOf(network, index).markWritten(); });
}

int anepy_tensor_buffer(Object *network, size_t index, size_t *offset, Object **result)
{
	return create(result, [&] {
		*offset = tensorOf(network, index).offset();
		return tensorOf(network, index).buffer();
	});
}

int anepy_tensor_bind(Object *network, size_t index, Object *buffer, size_t offset)
{
	return guarded([&] { tensorOf(network, index).bind(get<ane::Buffer>(*buffer), offset); });
}

int anepy_tensor_share(Object *network, size_t index, Object *other, size_t otherIndex)
{
	return guarded([&] { tensorOf(network, index).bind(tensorOf(other, otherIndex)); });
}

int anepy_buffer_facts(Object *object, int map, BufferFacts *facts)
{
	return guarded([&] {
		const auto &buffer = get<ane::Buffer>(*object);
		*facts = { map != 0 ? buffer.uncheckedBytes().data() : nullptr, buffer.size(),
			   buffer.writable() };
	});
}

int anepy_buffer_settle(Object *buffer)
{
	return guarded([&] { get<ane::Buffer>(*buffer).bytes(); });
}

int anepy_buffer_mark_written(Object *buffer, size_t offset, size_t size)
{
	return guarded([&] { get<ane::Buffer>(*buffer).markWritten(offset, size); });
}

int anepy_buffer_export(Object *buffer, int *fd)
{
	return guarded([&] { *fd = get<ane::Buffer>(*buffer).exportDmaBuf().release(); });
}

int anepy_fence_wait(Object *fence, size_t nanoseconds, int *ended)
{
	return guarded([&] {
		*ended = get<ane::Fence>(*fence).waitFor(std::chrono::nanoseconds(nanoseconds)) ? 1
												: 0;
	});
}

int anepy_fence_done(Object *fence, int *ended)
{
	return guarded([&] { *ended = get<ane::Fence>(*fence).done() ? 1 : 0; });
}

int anepy_fence_export(Object *fence, int *fd)
{
	return guarded([&] { *fd = get<ane::Fence>(*fence).exportSyncFile().release(); });
}

} // extern "C"
