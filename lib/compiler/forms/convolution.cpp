// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A convolution is one task for each slice of its outputs whose weights the engines can hold.
#include "coefficients.h"
#include "sweep.h"

namespace ane::compiler
{

namespace forms
{

namespace
{

constexpr uint32_t mostLanes = 16;
/// A small task uses each weight once and need not keep it. Apple's have no longer streams.
constexpr uint32_t longestSmallStream = 321 * kibibyte;
constexpr uint32_t mostGroups = 4096;
/// From this many inputs and outputs, a 1x1 layer prefers tall work units as others do.
constexpr uint32_t deepLayer = 512;
constexpr uint32_t widestSlicePower = 256;

/// The sizes that the step's tasks share.
class Plan
{
public:
	Plan(const step::Convolve &step, uint32_t sparseBlock, bool biased, bool tabled);

	/// Whether there is a slice that a task can take.
	bool isSound() const { return sweep.isSound() && holds(1, 1); }
	std::vector<Slice> slices(const Target &target) const;

	/// Each channel has weights of its own, which makes one group.
	bool depthwise;
	uint32_t groups;
	/// Of one group.
	uint32_t inputs;
	uint32_t outputs;
	/// Each pixel depends on one, so the image can be cut anywhere.
	bool pointwise;
	/// Over the largest piece of the image.
	Sweep sweep;
	Packing packing;

private:
	void cutImage();
	unsigned ocgSize(uint32_t count) const;
	bool holds(uint32_t groupCount, uint32_t count) const;
	std::vector<Range> cutOutputs(const Target &target, uint32_t most) const;
};

Plan::Plan(const step::Convolve &step, uint32_t sparseBlock, bool biased, bool tabled)
	: depthwise(step.groups > 1 && step.groups == step.x.shape.c &&
		    step.groups == step.y.shape.c),
	  groups(depthwise ? 1 : step.groups), inputs(step.x.shape.c / groups),
	  outputs(step.y.shape.c / groups),
	  pointwise(step.kernelHeight * step.kernelWidth * step.stride == 1 &&
		    step.x.shape.h == step.y.shape.h && step.x.shape.w == step.y.shape.w),
	  sweep(step.x.shape, step.y.shape,
		{ step.kernelHeight, step.kernelWidth, step.stride, step.padTop, step.padLeft }),
	  packing{ outputs, depthwise ? 1 : inputs, step.kernelHeight, step.kernelWidth, biased,
		   tabled }
{
	if (pointwise)
		cutImage();
	if (step.stride > 1) {
		packing.sparseBlock = sparseBlock;
		packing.laneUnit = sweep.small ? 4 : 2;
	}
}

void Plan::cutImage()
{
	Shape piece{ 1, 1, std::min(sweep.grid.h, longestAxis),
		     std::min(sweep.grid.w, longestAxis) };

	sweep = { piece, piece, sweep.window };
	// The engine can walk along the rows as well, a work unit at a time.
	if (!sweep.holds(inputs))
		sweep.stride = ne(piece.w);
	if (depthwise || sweep.holds(inputs))
		return;

	piece.w = std::min(piece.w, workUnitPixels / 2);
	piece.h = std::min(piece.h, line(workUnitPixels / 2) / line(piece.w));
	sweep = { piece, piece, sweep.window };
}

unsigned Plan::ocgSize(uint32_t count) const
{
	const uint32_t lanes = divideUp(count, neuralEngines);

	return depthwise ? 0 : lg(std::min(lanes, sweep.small ? 2 * mostLanes : mostLanes));
}

bool Plan::holds(uint32_t groupCount, uint32_t count) const
{
	return count <= sweep.mostOutputs() && sweep.holds(depthwise ? count : inputs) &&
	       engineBytes(packing, { { 0, groupCount }, { 0, count }, ocgSize(count) }) <=
		       (sweep.small && groupCount == 1 ? longestSmallStream : engineMemory);
}

/// The slices that have run are powers of two, or multiples of 256.
std::vector<Range> Plan::cutOutputs(const Target &target, uint32_t most) const
{
	std::vector<Range> ranges;

	if (target.asApple) {
		ranges = cut(outputs, most - most % neuralEngines);
		std::ranges::reverse(ranges);
		return ranges;
	}

	const uint32_t size = most - most % std::min(std::bit_floor(most), widestSlicePower);
	for (uint32_t first = 0; first < outputs; first += ranges.back().count)
		ranges.push_back({ first, outputs - first <= most ? outputs - first : size });
	return ranges;
}

std::vector<Slice> Plan::slices(const Target &target) const
{
	const bool strided = packing.sparseBlock && !depthwise;
	const uint32_t most =
		greatest(strided ? std::min(outputs, target.facts.mostStridedOutputs) : outputs,
			 [&](uint32_t count) { return holds(1, count); });
	std::vector<Slice> all;

	if (most == outputs) {
		const uint32_t together =
			greatest(std::min(groups, mostGroups),
				 [&](uint32_t count) { return holds(count, outputs); });

		for (const Range some : cutEvenly(groups, together))
			all.push_back({ some, { 0, outputs }, ocgSize(outputs) });
		return all;
	}

	const std::vector<Range> ranges = cutOutputs(target, most);
	for (uint32_t group = 0; group < groups; group++)
		for (const Range range : ranges)
			all.push_back(
				{ { group, 1 },
				  range,
				  ocgSize(target.asApple && strided ? outputs : range.count) });
	return all;
}

/// With Shape::n counting some of the groups, of @p size channels each.
Block groupsOf(Block block, uint32_t size, Range groups)
{
	block.batch = size * block.plane;
	block.offset += groups.first * block.batch;
	block.shape.n = groups.count;
	block.shape.c = size;
	return block;
}

Description sliceTask(const Plan &plan, const step::Convolve &step, const Block &x, const Block &y,
		      const Slice &slice, const isa::Streams &streams, uint32_t tile)
{
	const Sweep &sweep = plan.sweep;
	const Block source = groupsOf(x, plan.inputs, slice.groups);
	const bool dense = plan.groups == 1 && !plan.depthwise && step.stride == 1;
	const bool deep = step.kernelHeight > 1 || std::min(plan.inputs, plan.outputs) >= deepLayer;
	const unsigned preferred =
		sweep.shape == 4 || (sweep.shape >= 2 && dense && deep) ? sweep.shape : 0;
	Description task;

	task.unit = isa::Neural{ .activeNe = activeFor(slice.outputs.count),
				 .ocgSize = slice.ocgSize,
				 .unicast = plan.depthwise,
				 .workUnit = { preferred, preferred, sweep.shape },
				 .smallSource = sweep.small,
				 .relu = step.finish.relu,
				 .streams = streams,
				 .scale = step.finish.scale };
	sweep.connect(task, plan.depthwise ? channels(source, slice.outputs) : source,
		      channels(groupsOf(y, plan.outputs, slice.groups), slice.outputs), tile);
	return task;
}

/// A 1x1 layer over one row of tokens, which may be of any length.
bool isOverTokens(const Plan &plan)
{
	return plan.pointwise && !plan.depthwise && plan.groups == 1 && plan.sweep.grid.h == 1 &&
	       !plan.sweep.shape;
}

/// Whether layers like this are among those that ran.
bool hasRun(const Target &target, const Plan &plan)
{
	constexpr std::array<uint32_t, 7> widths{ 7, 14, 16, 28, 56, 64, 112 };
	const Shape &grid = plan.sweep.grid;
	const isa::Window &window = plan.sweep.window;
	const bool h13 = target.generation == Generation::H13;

	if (grid.h != grid.w || !std::ranges::binary_search(widths, grid.w) || plan.groups > 1 ||
	    window.padTop != window.padLeft)
		return false;
	if (window.stride == 1)
		return window.width <= 3 && window.padLeft == window.width / 2 &&
		       plan.inputs % neuralEngines == 0 && (!plan.depthwise || window.width == 3);
	if (plan.depthwise)
		return !h13 && window.width == 3 && !window.padLeft;
	if (window.width == 1)
		return plan.inputs % neuralEngines == 0;
	return plan.inputs == 3 && ((window.width == 3 && !window.padLeft) ||
				    (h13 && window.width == 7 && window.padLeft == 2));
}

Evidence evidenceOf(const Target &target, const Plan &plan, std::span<const Slice> slices,
		    const Finish &finish, bool shared)
{
	using enum Evidence;
	const Sweep &sweep = plan.sweep;
	const isa::Window &window = sweep.window;
	const bool plain = !finish.table && finish.scale.bits == halfOne &&
			   std::ranges::all_of(slices, [](const Slice &slice) {
				   const uint32_t count = slice.outputs.count;

				   return count % widestSlicePower == 0 ||
					  (count >= neuralEngines && std::has_single_bit(count));
			   });
	const bool rereads = slices.size() > 1 && !shared && !plan.depthwise;

	if (rereads && target.facts.slicesShareImages)
		return Inferred;
	if (isOverTokens(plan))
		return target.evidence(plain && !plan.packing.biased && !rereads ? Silicon : Apple,
				       sweep.grid.w <= workUnitPixels ? Apple : Inferred);
	if (sweep.grid.w > workUnitPixels || window.height != window.width ||
	    window.width % 2 == 0 || std::max(window.padTop, window.padLeft) > 2 ||
	    (sweep.shape == 4 && !sweep.small))
		return Inferred;
	if (hasRun(target, plan) && plain)
		return Silicon;
	return window.width > 5 ? target.evidence(window.stride > 1 ? Apple : Inferred, Inferred)
				: Apple;
}

std::string_view nameOf(const Plan &plan)
{
	const bool strided = plan.sweep.window.stride > 1;

	if (plan.depthwise)
		return strided ? "depthwise convolution, stride 2" : "depthwise convolution";
	if (isOverTokens(plan))
		return "convolution over tokens";
	return strided ? "convolution, stride 2" : "convolution";
}

} // namespace

void append(const Target &target, const step::Convolve &step)
{
	if (!fits(step))
		fail(EINVAL, "no form convolves {} to {}", toString(step.x.shape),
		     toString(step.y.shape));

	const Plan plan(step, target.facts.sparseBlock, !step.kernel.biases.empty(),
			step.finish.table.has_value());
	const Sweep &sweep = plan.sweep;
	const std::vector<Slice> slices = plan.slices(target);
	const std::vector<isa::Streams> streams =
		pack(target, plan.packing, slices, step.kernel, step.finish.table);
	const uint32_t widest = std::ranges::max(slices, {}, [](const Slice &slice) {
					return slice.outputs.count;
				}).outputs.count;
	const bool shared = (target.facts.slicesShareImages || isOverTokens(plan)) &&
			    !plan.depthwise && plan.groups == 1 &&
			    sweep.stride == line(sweep.input.w) &&
			    sweep.tile(target.facts, plan.inputs, widest) == sweep.grid.h;
	const Evidence evidence = evidenceOf(target, plan, slices, step.finish, shared);
	const auto convolve = [&](const Block &x, const Block &y) {
		for (const Range some : cut(slices.size(), shared ? mostFormTasks : 1)) {
			std::vector<Description> tasks;

			for (uint32_t i = some.first; i < some.first + some.count; i++) {
				const uint32_t count = slices[i].outputs.count;
				const uint32_t tile = sweep.tile(
					target.facts, plan.depthwise ? count : plan.inputs, count);

				tasks.push_back(
					sliceTask(plan, step, x, y, slices[i], streams[i], tile));
			}
			shareSource(tasks);
			target.emit(nameOf(plan), evidence, std::move(tasks));
		}
	};

	for (const Range image : cut(step.y.shape.n, 1)) {
		const Block x = batches(step.x, image);
		const Block y = batches(step.y, image);

		if (!plan.pointwise) {
			convolve(x, y);
			continue;
		}
		for (const Range down : cut(y.shape.h, sweep.grid.h))
			for (const Range across : cut(y.shape.w, sweep.grid.w))
				convolve(columns(rows(x, down), across),
					 columns(rows(y, down), across));
	}
}

} // namespace forms

bool fits(const step::Convolve &step)
{
	// The longest streams that the step could have.
	constexpr uint32_t sparseBlock = 16;

	return forms::Plan(step, sparseBlock, true, true).isSound();
}

} // namespace ane::compiler
