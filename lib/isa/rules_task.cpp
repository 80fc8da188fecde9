// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The rules that a task can break by itself. They meet any words at all, and say nothing of forms
// whose layout is not known.
#include "rules_parts.h"

#include <algorithm>

namespace ane::isa::rules
{

using enum Field;

namespace
{

constexpr uint64_t coefficientMemory = 0x10000;
/// A work unit has this many pixels, or half as many with SmallSource.
constexpr uint32_t unitPixels = 128;
constexpr uint32_t longestReduction = 192;
constexpr std::array tensorPorts{ Port::Source1, Port::Source2, Port::Destination };

bool isOneWorkUnit(const Task &task)
{
	const uint32_t shape = task.get(WorkUnit2);

	return task.get(Hout) <= 1U << shape && task.get(Wout) <= unitPixels >> shape;
}

/// The bytes of the engines' streams, where the words alone tell them.
class StreamSizes
{
public:
	explicit StreamSizes(const Task &task)
		: sharing_(task), groups_(task.get(Groups)),
		  woven_(geometry::readsWovenWeights(task)),
		  table_(geometry::tableLeadsStreams(task) ? tableSize : 0)
	{
		if (!geometry::readsWeights(task))
			return;
		halves_ = uint64_t{ geometry::windowDepth(task) } * task.get(Kh) * task.get(Kw) *
				  task.get(Ox) * task.get(Oy) +
			  task.get(BiasMode);
		known_ = task.get(KernelFormat) == elementHalf && !task.get(Sparse) &&
			 !task.get(Palettised) && !task.get(KernelReuse) &&
			 !task.get(PostScaleMode) && !task.get(MatrixBias) &&
			 task.get(Kw) <= geometry::widestKernel && task.get(Sx) == 1 &&
			 task.get(Sy) == 1 && task.get(Din) == 1;
	}

	bool any() const { return (halves_ || table_) && engines_; }
	bool known() const { return known_; }
	/// Every engine's DMA may run over a woven matrix, whether it has channels or not.
	bool allows(unsigned engine) const { return woven_ || needs(engine); }
	bool needs(unsigned engine) const { return engine < engines_; }

	uint64_t fetched(unsigned engine) const
	{
		if (woven_)
			return roundUp(sharing_.lanes() * halves_ * sizeof(Half), lineSize);
		return table_ +
		       groups_ * roundUp(lanes(engine, 1) * halves_ * sizeof(Half), lineSize);
	}

	/// An engine keeps weights in pairs of lanes.
	uint64_t kept() const { return table_ + groups_ * lanes(0, 2) * halves_ * sizeof(Half); }

private:
	uint64_t lanes(unsigned engine, unsigned unit) const
	{
		return wholeRounds_ * roundUp(sharing_.lanes(), unit) +
		       roundUp(woven_ ? sharing_.lanes()
				      : sharing_.share(wholeRounds_, engine).count,
			       unit);
	}

	geometry::Sharing sharing_;
	unsigned engines_ = sharing_.engines();
	uint32_t wholeRounds_ = sharing_.rounds() - 1;
	uint64_t groups_;
	bool woven_;
	uint64_t table_;
	/// For one output channel.
	uint64_t halves_ = 0;
	bool known_ = true;
};

void requireWholeLines(const Task &task, Field field, Findings &findings, unsigned lane = 0)
{
	if (task.get(field, lane) % lineSize)
		findings.add("R10", field, "the engine drops what is not a multiple of 64", lane);
}

void checkStreams(const Task &task, Findings &findings)
{
	const StreamSizes sizes(task);
	std::optional<unsigned> tooShort;
	std::optional<unsigned> tooLong;
	uint64_t largest = 0;

	if (!sizes.any())
		return;
	for (unsigned engine = 0; engine < neuralEngines; engine++) {
		const bool enabled = task.get(CoeffEn, engine);
		const uint64_t size = enabled ? task.get(CoeffSize, engine) : 0;

		largest = std::max(largest, size);
		if (enabled)
			requireWholeLines(task, CoeffBase, findings, engine);
		if (enabled ? !sizes.allows(engine) : sizes.needs(engine))
			findings.add("R4", CoeffEn,
				     enabled ? "the engine has no channels to take its stream"
					     : "the engine waits for its coefficients",
				     engine);
		else if (size % lineSize)
			findings.add("R4", CoeffSize, "a stream is whole lines of 64 bytes",
				     engine);
		else if (enabled && sizes.known() && size != sizes.fetched(engine))
			(size < sizes.fetched(engine) ? tooShort : tooLong) = engine;
	}

	if (const std::optional<unsigned> engine = tooShort ? tooShort : tooLong)
		findings.add(tooShort && tooLong ? "R12" : "R4", CoeffSize,
			     fmt::format("the engine's share of the channels takes {:#x} bytes",
					 sizes.fetched(*engine)),
			     *engine);
	largest = std::max(largest, sizes.known() ? sizes.kept() : 0);
	if (largest > coefficientMemory && !isOneWorkUnit(task))
		findings.add("R3", fmt::format("an engine must keep {:#x} bytes of coefficients "
					       "over several work units, and has room for 64 KiB",
					       largest));
}

void checkNeural(const Task &task, Findings &findings)
{
	checkStreams(task, findings);
	if (geometry::readsWeights(task) && task.get(OcgSize) >= 5 &&
	    (task.get(OcgSize) > 5 || !task.get(SmallSource) ||
	     task.get(Hout) * task.get(Wout) > unitPixels / 2))
		findings.add("R8", OcgSize,
			     "32 lanes, which is the most, need SmallSource and at most 64 pixels");
	if (task.wordOf(PatchWidth))
		findings.add("R9", task.get(PatchWidth) ? PatchWidth : PatchHeight,
			     "a patch belongs to a planar task, but TaskType is 0");
}

void checkPlanar(const Task &task, Findings &findings)
{
	const bool first = movesTensor(task, Port::Source1);
	const bool second = movesTensor(task, Port::Source2);

	for (const Field field : { WorkUnit0, WorkUnit1, WorkUnit2, SmallSource, ActiveNe })
		if (task.get(field))
			findings.add("R9", field, "a planar task has no work units");

	if (geometry::hasSecondSource(task)) {
		const uint32_t route = !second ? 1 : first ? 3 : 2;

		if (task.get(SourceRoute) != route)
			findings.add("R7", SourceRoute,
				     fmt::format("with Src1Type {} and Src2Type {} it must be {}",
						 task.get(Src1Type), task.get(Src2Type), route));
		if (task.wordOf(Src2Cache) & 1)
			findings.add("R7", "bit 0 is set beside Src2Cache, but SrcEn alone enables "
					   "both sources");
	}
	if (geometry::reduces(task) && task.get(Cin) > longestReduction &&
	    (first || second || task.get(Win) > 1U << task.get(PatchWidth)))
		findings.add("A3", Cin,
			     "a reduction from memory, or of rows wider than a patch, takes at "
			     "most 192 channels");
}

void checkRing(const Task &task, Findings &findings)
{
	if (hasRing(task) != (task.get(DstBufferMode) != 0))
		findings.add("R6", DstBufferMode,
			     fmt::format("it must agree with ResultRing, which is {}",
					 task.get(ResultRing)));
	if (!hasRing(task) || !movesTensor(task, Port::Destination) || geometry::reduces(task) ||
	    geometry::isTransposed(task, Port::Destination))
		return;

	const bool neural = task.get(TaskType) == KindNeural;
	const uint32_t width =
		neural ? unitPixels >> task.get(WorkUnit2) : 1U << task.get(PatchWidth);
	const uint64_t bytes = sizeof(Half) * width * task.get(Ox) *
			       geometry::storage(task, Port::Destination).interleave;
	if (width < task.get(Wout) && bytes % lineSize)
		findings.add("R5", neural ? WorkUnit2 : PatchWidth,
			     fmt::format("a ring starts a new line with each {} columns of the {}",
					 width, task.get(Wout)));
}

void checkTransfer(const Task &task, Port port, Findings &findings)
{
	const Shape shape = geometry::storedShape(task, port);
	const unsigned weave = geometry::storage(task, port).interleave;
	const geometry::StrideFields strides = geometry::memoryStrideFields(port);
	const Field echo = port == Port::Destination ? L2ResultWeave : L2SrcWeave;

	for (const auto &[matters, field] :
	     { std::pair{ true, fieldsOf(port).offset }, std::pair{ shape.h > 1, strides.row },
	       std::pair{ shape.c > weave, strides.channel },
	       std::pair{ shape.n > 1, strides.group } })
		if (matters)
			requireWholeLines(task, field, findings);
	// Files in use interleave their inputs and outputs by the format alone.
	if (std::max(task.get(echo), 1U) != weave &&
	    (task.get(echo) > 1 || task.tile(port) == scratchTile))
		findings.add("A2", echo,
			     fmt::format("the format of {} weaves {} channels", fieldsOf(port).name,
					 weave));
}

void checkStreamAddresses(const Task &task, Findings &findings)
{
	for (const Field field : { CoeffOffset, CoeffGroup, CoeffRound, TableOffset })
		requireWholeLines(task, field, findings);
}

} // namespace

void checkFatalValues(const Task &task, Findings &findings)
{
	const bool neural = task.get(TaskType) == KindNeural;
	const auto add = [&](Field field, std::string_view why) {
		findings.add(fatalValuesRule, field, why);
	};

	for (const Field field : { TileHeight, ResultType, SrcEn, Src1Format, DstFormat })
		if (!task.wordOf(field))
			add(field, "its whole register is zero, and that hangs an M1");
	if (!neural && task.get(PoweredEngines) && !task.wordOf(PatchWidth))
		add(TaskType, "a planar type in a task set up for the neural engines hangs an M1");
	if (neural && task.get(OpMode) == ModeBypass && task.get(Cout) > task.get(Cin))
		add(Cout, "more than Cin in bypass hangs an M1");

	// Wide rows are staged in pieces, of which Apple's narrowest are one work unit.
	const uint64_t row = roundUp(task.get(Win) * sizeof(Half), 16);
	const uint64_t piece = sizeof(Half) * (unitPixels >> task.get(WorkUnit2));
	if (neural && task.get(Src1Type) == RouteMemory &&
	    task.get(L2Src1Channel) < std::min({ row, piece, lineSize }))
		add(L2Src1Channel, "too small for a row, and that hangs an M1");
}

void checkAlone(const Task &task, Findings &findings)
{
	if (task.get(TaskType) == KindNeural) {
		checkNeural(task, findings);
		checkStreamAddresses(task, findings);
	} else {
		checkPlanar(task, findings);
	}
	checkRing(task, findings);
	for (const Port port : tensorPorts)
		if (movesTensor(task, port))
			checkTransfer(task, port, findings);
}

} // namespace ane::isa::rules
