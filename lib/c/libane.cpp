// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The exports of <libane/ane.h>.
#include "halves.h"
#include "instance.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

using libane::Instance;

namespace
{

int report(int code, const char *message)
{
	std::fprintf(stderr, "LIBANE: ERR: %s\n", message);
	errno = code;
	return -code;
}

/// Returns 0 or a negative errno. No exception may reach a caller in C.
template <typename Work>
int guarded(Work work) noexcept
{
	try {
		work();
		return 0;
	} catch (const ane::Error &error) {
		return report(error.code(), error.what());
	} catch (const std::bad_alloc &) {
		return report(ENOMEM, "out of memory");
	} catch (const std::exception &error) {
		return report(EIO, error.what());
	}
}

template <typename T>
T *required(T *pointer, const char *what)
{
	if (!pointer)
		throw ane::Error(EINVAL, fmt::format("{} is NULL", what));
	return pointer;
}

std::span<ane::Half> halves(void *data, const ane::Shape &shape)
{
	return { static_cast<ane::Half *>(required(data, "the tensor's data")), shape.elements() };
}

/// Dense data has the tensor's own type of element.
void writeDense(ane::Tensor &tensor, void *data)
{
	const size_t count = tensor.shape().elements();

	required(data, "the tensor's data");
	if (tensor.layout().element == ane::Element::Int8)
		tensor.write(std::span(static_cast<const int8_t *>(data), count));
	else if (tensor.layout().element == ane::Element::Uint8)
		tensor.write(std::span(static_cast<const uint8_t *>(data), count));
	else
		tensor.write(halves(data, tensor.shape()));
}

void readDense(const ane::Tensor &tensor, void *data)
{
	if (tensor.layout().element == ane::Element::Half) {
		tensor.read(halves(data, tensor.shape()));
		return;
	}
	std::ranges::transform(tensor.read<float>(),
			       static_cast<uint8_t *>(required(data, "the tensor's data")),
			       [](float value) { return static_cast<int>(value); });
}

ane::Layout layoutOf(uint64_t n, uint64_t c, uint64_t h, uint64_t w, uint64_t plane, uint64_t row)
{
	auto narrow = [](uint64_t size) { return static_cast<uint32_t>(size); };
	ane::Layout layout = { { narrow(n), narrow(c), narrow(h), narrow(w) }, 0, plane, row };

	if (std::max({ n, c, h, w }) > UINT32_MAX ||
	    __builtin_mul_overflow(c, plane, &layout.batchStride) || !layout.valid())
		throw ane::Error(EINVAL,
				 fmt::format("a {}x{}x{}x{} tensor can't have planes of {} bytes "
					     "and rows of {}",
					     n, c, h, w, plane, row));
	return layout;
}

std::span<std::byte> tileOf(void *tile, const ane::Layout &layout)
{
	return { static_cast<std::byte *>(required(tile, "the tile")), layout.size() };
}

ane_nn *load(const char *path, int device, const ane::LoadOptions &options)
{
	const ane::Program program = ane::Program::read(required(path, "the path"), options);
	if (device < 0)
		throw ane::Error(EINVAL, fmt::format("there is no engine {}: the first is number 0",
						     device));

	const ane::Device opened = ane::Device::open(static_cast<unsigned>(device));
	program.requireGeneration(opened.info().generation.value_or(program.generation()));
	return new Instance(opened, program);
}

void swapBuffers(ane::Tensor &first, ane::Tensor &second)
{
	const ane::Buffer buffer = first.buffer();
	first.bind(second.buffer());
	second.bind(buffer);
}

void runSwapped(Instance &instance, ane::Tensor &input, ane::Tensor &output)
{
	swapBuffers(input, output);
	try {
		instance.run();
	} catch (...) {
		swapBuffers(input, output);
		throw;
	}
	swapBuffers(input, output);
}

/// Old callers ignore what a read returns, and must not be left with an earlier answer.
template <typename Read>
void readOrPoison(std::span<std::byte> into, Read read)
try {
	read();
} catch (const ane::Error &) {
	std::ranges::fill(into, libane::noResult);
	throw;
}

/// For a run that may be refused before it reaches the runtime.
template <typename Run>
int attempt(ane_nn *nn, Run run)
{
	return guarded([&] {
		Instance &instance = Instance::of(nn);
		try {
			run(instance);
		} catch (const ane::Error &error) {
			instance.spoilOutputs(error);
			throw;
		}
	});
}

} // namespace

int libane::sendHalves(ane_nn *nn, void *from, uint32_t index)
{
	return guarded([&] {
		Instance::of(nn).send(index, [&](ane::Tensor &tensor) {
			tensor.write(halves(from, tensor.shape()));
		});
	});
}

int libane::readHalves(ane_nn *nn, void *to, uint32_t index)
{
	return guarded([&] {
		const ane::Tensor &tensor = Instance::of(nn).output(index);
		const std::span<ane::Half> into = halves(to, tensor.shape());

		readOrPoison(std::as_writable_bytes(into), [&] { tensor.read(into); });
	});
}

ane_nn *__ane_init(const char *path, int dev_id)
{
	ane_nn *nn = nullptr;
	guarded([&] { nn = load(path, dev_id, {}); });
	return nn;
}

ane_nn *__ane_init_shift(const char *path, int dev_id, uint32_t tile_shift)
{
	ane_nn *nn = nullptr;
	guarded([&] {
		if (tile_shift < 1 || tile_shift > 20)
			throw ane::Error(
				EINVAL,
				fmt::format("the tile shift is {}, and must be from 1 to 20",
					    tile_shift));
		nn = load(path, dev_id, { tile_shift });
	});
	return nn;
}

void __ane_free(ane_nn *nn)
{
	delete static_cast<Instance *>(nn);
}

int ane_exec(ane_nn *nn)
{
	return guarded([&] { Instance::of(nn).run(); }) == 0 ? 0 : -1;
}

int ane_exec_loop(ane_nn *nn, uint32_t iterations, uint32_t state_src_idx, uint32_t state_dst_idx)
{
	return attempt(nn, [&](Instance &instance) {
		ane::Tensor &input = instance.input(state_src_idx);
		ane::Tensor &output = instance.output(state_dst_idx);

		if (iterations == 0)
			throw ane::Error(EINVAL, "a loop needs at least one iteration");
		if (input.tile().size != output.tile().size)
			throw ane::Error(
				EINVAL,
				fmt::format("an input of {} bytes can't swap with an output of {}",
					    input.tile().size, output.tile().size));
		try {
			for (uint32_t i = 0; i < iterations; i++) {
				if (i % 2 == 0)
					instance.run();
				else
					runSwapped(instance, input, output);
			}
		} catch (const ane::Error &error) {
			// Neither buffer holds the state that was asked for.
			if (iterations > 1) {
				input.markFailed(error);
				instance.poison(state_src_idx);
			}
			throw;
		}
	});
}

int ane_exec_batch(ane_nn *nn, uint32_t batch)
{
	if (batch <= 1)
		return ane_exec(nn);

	const char *const why = "there are no batches: call ane_exec() for each element";
	if (nn)
		guarded([&] { Instance::of(nn).spoilOutputs({ ENOSYS, why }); });
	return report(ENOSYS, why);
}

uint64_t __ane_src_size(ane_nn *nn, uint32_t idx)
{
	uint64_t size = 0;
	guarded([&] { size = Instance::of(nn).input(idx).tile().size; });
	return size;
}

uint64_t __ane_dst_size(ane_nn *nn, uint32_t idx)
{
	uint64_t size = 0;
	guarded([&] { size = Instance::of(nn).output(idx).tile().size; });
	return size;
}

void __ane_send(ane_nn *nn, void *from, uint32_t idx)
{
	guarded([&] {
		Instance::of(nn).send(idx, [&](ane::Tensor &tensor) {
			const ane::ForkGuard whole;
			std::memmove(tensor.buffer().uncheckedBytes().data(),
				     required(from, "the tensor's data"), tensor.tile().size);
			tensor.markWritten();
		});
	});
}

void __ane_read(ane_nn *nn, void *to, uint32_t idx)
{
	guarded([&] {
		const ane::Tensor &tensor = Instance::of(nn).output(idx);
		const std::span<std::byte> into(
			static_cast<std::byte *>(required(to, "the tensor's data")),
			tensor.tile().size);

		readOrPoison(into, [&] {
			std::memmove(into.data(), tensor.bytes().data(), into.size());
		});
	});
}

int __ane_tile_send(ane_nn *nn, void *from, uint32_t idx)
{
	return guarded([&] {
		Instance::of(nn).send(idx, [&](ane::Tensor &tensor) { writeDense(tensor, from); });
	});
}

int __ane_tile_read(ane_nn *nn, void *to, uint32_t idx)
{
	return guarded([&] {
		const ane::Tensor &tensor = Instance::of(nn).output(idx);
		const std::span<std::byte> into(
			static_cast<std::byte *>(required(to, "the tensor's data")),
			tensor.shape().elements() * tensor.layout().elementSize());

		readOrPoison(into, [&] { readDense(tensor, to); });
	});
}

int ane_tile(void *data, void *tile, uint64_t N, uint64_t C, uint64_t H, uint64_t W, uint64_t P,
	     uint64_t R)
{
	return guarded([&] {
		const ane::Layout layout = layoutOf(N, C, H, W, P, R);
		pack(layout, halves(data, layout.shape), tileOf(tile, layout), ane::Values::Raw);
	});
}

int ane_untile(void *data, void *tile, uint64_t N, uint64_t C, uint64_t H, uint64_t W, uint64_t P,
	       uint64_t R)
{
	return guarded([&] {
		const ane::Layout layout = layoutOf(N, C, H, W, P, R);
		unpack(layout, tileOf(tile, layout), halves(data, layout.shape));
	});
}

uint64_t ane_kernel_capacity(ane_nn *nn)
{
	uint64_t size = 0;
	guarded([&] { size = Instance::of(nn).weights().size(); });
	return size;
}

int ane_bind_kernel(ane_nn *nn, const void *from, uint64_t size)
{
	return guarded([&] {
		const std::span<std::byte> weights = Instance::of(nn).weights();
		if (size > weights.size())
			throw ane::Error(
				EINVAL,
				fmt::format(
					"{} bytes of weights are too many: there is room for {}",
					size, weights.size()));
		const ane::ForkGuard whole;
		if (size != 0)
			std::memmove(weights.data(), required(from, "the weights' address"), size);
	});
}
