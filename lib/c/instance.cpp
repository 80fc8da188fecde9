// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Presents a loaded program in the layout that callers of the earlier libane read.
#include "instance.h"

#include "backend.h"

#include <ane/task.h>

#include <drm/ane_accel.h>
#include <fmt/format.h>

#include <algorithm>
#include <cerrno>

static_assert(sizeof(anec) == 1704 && sizeof(ane_bo) == 32);
static_assert(offsetof(ane_nn, anec) == 16 && offsetof(ane_nn, chans) == 1720 &&
	      offsetof(ane_nn, btsp_chan) == 2744 && offsetof(ane_nn, src) == 2776);

namespace libane
{
namespace
{

constexpr unsigned firstTensorChannel = 4;

/// struct anec, whose members are const.
struct Header {
	uint64_t size;
	uint32_t firstTaskSize;
	uint32_t taskCount;
	uint64_t tasksSize;
	uint64_t constantsSize;
	uint32_t inputs;
	uint32_t outputs;
	std::array<uint32_t, TILE_COUNT> tiles;
	std::array<std::array<uint64_t, 6>, TILE_COUNT> layouts;
};

struct Channel {
	unsigned number;
	const ane::Tile *tile;
};

/// Old callers find tensors by position, and newer compilers order them otherwise.
std::vector<Channel> conventionalChannels(const ane::Program &program)
{
	std::vector<Channel> channels;
	unsigned next = firstTensorChannel;

	for (const ane::Tile &tile : program.outputs())
		channels.push_back({ next++, &tile });
	for (const ane::Tile &tile : program.inputs())
		channels.push_back({ next++, &tile });
	for (const ane::Tile &tile : program.tiles())
		if (tile.role == ane::Role::Scratch)
			channels.push_back(
				{ tile.index < firstTensorChannel ? tile.index : next++, &tile });
	if (next > TILE_COUNT)
		throw ane::Error(E2BIG,
				 fmt::format("{} has more than the {} tensors that libane can hold",
					     program.name(), TILE_COUNT - firstTensorChannel));
	return channels;
}

bool isM1(const ane::Program &program)
{
	return program.generation() == ane::Generation::H13;
}

uint64_t weightsOffset(const ane::Program &program)
{
	return isM1(program) ? program.constantsOffset() : 0;
}

uint64_t imageSize(const ane::Program &program)
{
	return weightsOffset(program) + program.constantsCapacity();
}

ane_nn describe(const ane::Program &program)
{
	const unsigned shift = program.tileShift();
	auto units = [shift](uint64_t size) {
		return static_cast<uint32_t>((size + (1ULL << shift) - 1) >> shift);
	};
	Header header = {
		.size = program.constantsOffset() + program.constantsSize(),
		.firstTaskSize = program.firstTaskSize(),
		.taskCount = program.taskCount(),
		.tasksSize = program.tasksSize(),
		.constantsSize = program.constantsSize(),
		.inputs = static_cast<uint32_t>(program.inputs().size()),
		.outputs = static_cast<uint32_t>(program.outputs().size()),
		.tiles = { units(imageSize(program)) },
		.layouts = {},
	};

	for (const auto &[number, tile] : conventionalChannels(program)) {
		// Callers size a tensor as N * C * P, so interleaved channels share out their
		// plane.
		const ane::Shape &shape = tile->layout.shape;
		const uint64_t plane = tile->layout.planeStride / tile->layout.interleave;
		const uint64_t row = tile->layout.rowStride / tile->layout.interleave;
		header.tiles[number] = units(tile->size);
		if (tile->role != ane::Role::Scratch)
			header.layouts[number] = { shape.n, shape.c, shape.h, shape.w, plane, row };
	}
	return { -1, nullptr, std::bit_cast<anec>(header), {}, {}, {}, {}, shift };
}

/// The library runs a checked copy of the tasks. These, renumbered to match the channels, are for
/// callers that make their own SUBMIT.
void copyTasks(const ane::Program &program, std::span<std::byte> image)
{
	const std::vector<Channel> channels = conventionalChannels(program);
	auto moved = [](const Channel &channel) { return channel.number != channel.tile->index; };

	if (std::ranges::none_of(channels, moved)) {
		program.readTasks(image.first(program.tasksSize()));
		return;
	}

	ane::Chain chain(program);
	ane::Task task(program.generation());
	for (uint32_t index = 0; index < chain.taskCount(); index++) {
		task.load(chain.words(index));
		for (const ane::Port port : { ane::Port::Source1, ane::Port::Source2,
					      ane::Port::Destination, ane::Port::Coefficients })
			for (const Channel &channel : channels)
				if (task.tile(port) == channel.tile->index)
					chain.rebind(index, port, channel.number);
	}
	std::ranges::copy(chain.bytes(), image.begin());
}

ane::Network load(const ane::Device &device, const ane::Program &program, const ane::Buffer &image)
{
	// The program needs no quarantine, which would part the handles from ane_nn.fd.
	implOf(device).dedicated = true;
	program.readConstants(
		image.bytes().subspan(weightsOffset(program), program.constantsSize()));
	return device.load(program, image, weightsOffset(program));
}

ane_bo describe(const ane::Buffer &buffer, uint64_t size)
{
	return { buffer.uncheckedBytes().data(), size, buffer.handle(), buffer.mapOffset() };
}

ane::Tensor &pick(std::span<ane::Tensor> tensors, uint32_t index, const char *kind)
{
	if (index >= tensors.size())
		throw ane::Error(EINVAL, fmt::format("there is no {} {}: the network has {}", kind,
						     index, tensors.size()));
	return tensors[index];
}

/// The bits of the half that unpack() makes of an element full of noResult.
uint16_t poisonOf(const ane::Layout &layout)
{
	constexpr uint16_t nan = 0xffff, minusOne = 0xbc00, twoFiftyFive = 0x5bf8;

	if (layout.element == ane::Element::Half)
		return nan;
	return layout.element == ane::Element::Int8 ? minusOne : twoFiftyFive;
}

} // namespace

void fillWithNans(const ane::Tensor &tensor)
try {
	std::ranges::fill(tensor.buffer().uncheckedBytes(), noResult);
} catch (const ane::Error &) {
	// This must not hide the failure that is being reported.
}

class Instance::ForkWatch final : public ane::Heir
{
public:
	explicit ForkWatch(Instance &instance) : instance_(instance) {}

private:
	void afterForkInChild() noexcept override
	{
		instance_.fd = -1;
		instance_.inherited_ = true;
	}

	Instance &instance_;
};

Instance::Instance(const ane::Device &device, const ane::Program &program)
	: ane_nn(describe(program)), device_(device),
	  image_(device.allocate(std::max(imageSize(program), weightsOffset(program) + 1))),
	  weights_(image_.bytes().subspan(weightsOffset(program), program.constantsCapacity())),
	  network_(load(device, program, image_)), watch_(ane::makeHeir<ForkWatch>(*this))
{
	for (uint32_t i = 0; i < anec.dst_count; i++)
		dst[i] = static_cast<uint8_t>(firstTensorChannel + i);
	for (uint32_t i = 0; i < anec.src_count; i++)
		src[i] = static_cast<uint8_t>(firstTensorChannel + anec.dst_count + i);

	if (isM1(program)) {
		copyTasks(program, image_.bytes());
		bootstrap_ = device.allocate(program.firstTaskSize());
		const std::span<std::byte> first = bootstrap_->bytes();
		std::ranges::copy(image_.bytes().first(program.firstTaskSize()), first.begin());
		first[2] = std::byte{ ANE_FIFO_NID };
		first[3] &= std::byte{ 0x0f };
	}
	showHandles();
}

void Instance::showHandles()
{
	const ane::Program &program = network_.program();

	chans[0] = describe(image_, imageSize(program));
	data = chans[0].map;
	for (const auto &[number, tile] : conventionalChannels(program))
		chans[number] = describe(network_.buffer(tile->index), tile->size);
	if (bootstrap_)
		btsp_chan = describe(*bootstrap_, bootstrap_->size());
	fd = device_.fd();
	inherited_ = false;
}

Instance &Instance::of(ane_nn *nn)
{
	if (!nn)
		throw ane::Error(EINVAL, "the network is NULL: check the result of ane_init()");
	return *static_cast<Instance *>(nn);
}

void Instance::send(uint32_t index, const std::function<void(ane::Tensor &)> &write)
{
	ane::Tensor &tensor = input(index);

	try {
		write(tensor);
	} catch (const ane::Error &error) {
		tensor.markFailed(error);
		poison(index);
		throw;
	}
	poisoned_.reset(index);
}

void Instance::poison(uint32_t index)
{
	fillWithNans(input(index));
	poisoned_.set(index);
}

void Instance::run()
{
	for (uint32_t index = 0; poisoned_.any() && index < anec.src_count; index++) {
		if (!poisoned_[index])
			continue;
		ane::Tensor &tensor = input(index);
		std::vector<ane::Half> values(tensor.shape().elements());
		unpack(tensor.layout(), tensor.buffer().uncheckedBytes(), values);
		if (std::ranges::count(values, poisonOf(tensor.layout()), &ane::Half::bits) == 0) {
			tensor.markWritten();
			poisoned_.reset(index);
		}
	}

	try {
		network_.run();
		if (inherited_)
			showHandles();
	} catch (const ane::Error &) {
		// For callers that ignore the error and look in chans[].
		for (const ane::Tensor &tensor : network_.outputs())
			fillWithNans(tensor);
		throw;
	}
}

void Instance::spoilOutputs(const ane::Error &error)
{
	for (ane::Tensor &tensor : network_.outputs()) {
		tensor.markFailed(error);
		fillWithNans(tensor);
	}
}

ane::Tensor &Instance::input(uint32_t index)
{
	return pick(network_.inputs(), index, "input");
}

ane::Tensor &Instance::output(uint32_t index)
{
	return pick(network_.outputs(), index, "output");
}

} // namespace libane
