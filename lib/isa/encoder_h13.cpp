// SPDX-License-Identifier: GPL-2.0-only OR MIT
// H13 has no defaults, and writes every register: idle units get values too.
#include "encoder.h"

namespace ane::isa
{

using enum Field;

namespace
{

/// Values that the compiler writes, and whose bits are not known one by one.
constexpr uint32_t sourceCache = 0x388;
constexpr uint32_t rereadSourceCache = 0xbb8;
constexpr uint32_t finalPassSourceCache = 0x3b0;
constexpr uint32_t idleSourceCache = 0x888;
constexpr uint32_t resultCache = 0xc;
constexpr uint32_t scratchResultCache = 0x3c;
constexpr uint32_t streamCache = 0x8;
constexpr uint32_t sourceHint = 0x100;
constexpr uint32_t noDependency = 3;
constexpr uint32_t dependsOnWrites = 7;
constexpr uint32_t dependsOnSpill = 4;
constexpr uint32_t reductionHint = 0x1;
constexpr uint32_t afterReductionHint = 0x4;
constexpr unsigned extraStreams = 4;

/// Parts of Field::Scheduling.
constexpr uint32_t disallowAbort = 0x100;
constexpr uint32_t opening = 0x800;
constexpr uint32_t closing = 0x9000;
constexpr uint32_t spilledSource = 0x2000;
constexpr uint32_t spilledResult = 0x4000;

constexpr uint32_t everyTaskEvents = 0x400;
constexpr uint32_t firstTaskEvents = 0x8;
constexpr uint32_t lastTaskEvents = 0x22;
constexpr uint32_t everyTaskDebugEvents = 0xfff800;
constexpr uint32_t outerTaskDebugEvents = 0x68;
constexpr uint32_t lastTaskDebugEvents = 0x2;

void setStrides(Task &task, const Transfer &transfer, const std::array<Field, 4> &fields)
{
	const std::array strides{ transfer.row, transfer.plane, transfer.depth, transfer.group };

	for (size_t i = 0; i < fields.size(); i++)
		setWide(task, fields.at(i), strides.at(i));
}

uint32_t cacheOf(const Transfer &source)
{
	if (source.reuse != Reuse::None || source.pass == Pass::Early)
		return rereadSourceCache;
	return source.pass == Pass::Final ? finalPassSourceCache : sourceCache;
}

void describeTransfers(Task &task, const Description &description)
{
	constexpr std::array firstStrides{ Src1Row, Src1Plane, Src1Depth, Src1Group };
	constexpr std::array resultStrides{ DstRow, DstPlane, DstDepth, DstGroup };

	task.set(Src1Element, elementHalf).set(ResultElement, elementHalf);
	task.set(Src1Cache, idleSourceCache).set(Src2Cache, idleSourceCache);
	task.set(Src1Weave, 1).set(SrcHint, sourceHint).set(DstCache, resultCache);
	task.set(SrcLoc, task.get(SrcEn)).set(DstLoc, task.get(DstEn));

	if (const auto &first = description.source.memory) {
		task.set(Src1Cache, cacheOf(*first));
		task.set(Src1Dependency, first->waitForWrites ? dependsOnWrites : noDependency);
		setStrides(task, *first, firstStrides);
	} else if (const auto &spill = description.source.spill) {
		task.set(Src1Dependency, dependsOnSpill);
		setStrides(task, *spill, firstStrides);
	}
	if (description.second) {
		task.set(Src2Element, elementHalf);
		if (const auto &second = description.second->memory) {
			// The low bit of the first format is set whichever source is read.
			task.set(Src1Format, task.get(Src1Format) | 1);
			task.set(Src2Format, h13SecondFormatHalves);
			task.set(Src2Cache, cacheOf(*second)).set(Src2Dependency, noDependency);
			setStrides(task, *second, { Src2Row, Src2Plane, Src2Depth, Src2Group });
		}
	}
	if (const auto &result = description.result.memory) {
		if (result->reuse == Reuse::Later)
			task.set(DstCache, scratchResultCache);
		setStrides(task, *result, resultStrides);
	} else {
		task.set(DstWeave, 1);
		if (const auto &spill = description.result.spill)
			setStrides(task, *spill, resultStrides);
	}
}

void describe(Task &task, const Description &description)
{
	const bool reducesIntoL2 = geometry::reduces(task) && !description.result.memory;

	for (const Field field : { Din, Dout, Kw, Kh, Sx, Sy, Ox, Oy, UnicastCin })
		if (!task.get(field))
			task.set(field, 1);
	task.set(DepthKernel, h13PlainDepthKernel).set(PaletteBits, 8).set(MacBit20, 1);
	task.set(HasDependency, description.after.has_value());
	task.set(DebugEvents, isPlainCopy(description) ? 0 : everyTaskDebugEvents);
	task.set(Scheduling, (description.opens ? opening : 0) |
				     (description.closes ? closing : 0) |
				     (description.source.spill ? spilledSource : 0) |
				     (description.result.spill ? spilledResult : 0) |
				     (reducesIntoL2 ? disallowAbort : 0));
	describeTransfers(task, description);
	for (unsigned engine = 0; engine < neuralEngines; engine++)
		task.set(CoeffCache, streamCache, engine);
	for (unsigned stream = 0; stream < extraStreams; stream++)
		task.set(ExtraCache, streamCache, stream).set(ExtraSize, lineSize, stream);

	if (const auto *planar = std::get_if<Planar>(&description.unit)) {
		task.set(PreScale, halfOne);
		task.set(KernelHints, (reducesIntoL2 ? reductionHint : 0) |
					      (planar->afterReduction ? afterReductionHint : 0));
	} else {
		task.set(KernelFormat, elementHalf);
	}
}

void describeStreams(Task &task, const Streams &streams)
{
	if (streams.tableApart)
		fail(EINVAL, "on {}, a lookup table must lead each stream",
		     toString(Generation::H13));
	for (unsigned engine = 0; engine < neuralEngines; engine++) {
		if (engine < streams.engines.size())
			setWide(task, CoeffBase, streams.offset + streams.engines[engine].offset,
				engine);
		else
			task.set(CoeffSize, lineSize, engine);
		task.set(CoeffCache, streamCache, engine);
	}
}

void place(Task &task, bool first, bool last)
{
	task.set(Events,
		 everyTaskEvents | (first ? firstTaskEvents : 0) | (last ? lastTaskEvents : 0));
	task.set(DebugEvents, task.get(DebugEvents) | (first || last ? outerTaskDebugEvents : 0) |
				      (last ? lastTaskDebugEvents : 0));
}

} // namespace

const Encoder h13Encoder{
	.tableLeadsStreams = true,
	.copyWorkUnit = { 1, 1, 1 },
	.copyDoubleBuffered = true,
	.terse = false,
	.describe = describe,
	.describeStreams = describeStreams,
	.place = place,
};

} // namespace ane::isa
