// SPDX-License-Identifier: GPL-2.0-only OR MIT
// H13 has no defaults, and writes every register: idle units get values too.
#include "encoder.h"

namespace ane::isa
{

using enum Field;

namespace
{

/// Values that the compiler writes, and whose bits are not known one by one.
constexpr uint32_t scheduling = 0x9800;
constexpr uint32_t sourceCache = 0x388;
constexpr uint32_t scratchSourceCache = 0xbb8;
constexpr uint32_t idleSourceCache = 0x888;
constexpr uint32_t resultCache = 0xc;
constexpr uint32_t scratchResultCache = 0x3c;
constexpr uint32_t streamCache = 0x8;
constexpr uint32_t oneSourceHint = 0x100;
constexpr uint32_t noDependency = 3;
constexpr uint32_t dependsOnWrites = 7;

constexpr uint32_t everyTaskEvents = 0x400;
constexpr uint32_t lastTaskEvents = 0x22;
constexpr uint32_t everyTaskDebugEvents = 0x68;
constexpr uint32_t lastTaskDebugEvents = 0x2;
constexpr uint32_t onlyTaskDebugEvents = 0xfff800;

void setStrides(Task &task, const Transfer &transfer, const std::array<Field, 4> &fields)
{
	const std::array strides{ transfer.row, transfer.plane, transfer.depth, transfer.group };

	for (size_t i = 0; i < fields.size(); i++)
		setWide(task, fields.at(i), strides.at(i));
}

void setSource(Task &task, const Transfer &transfer, Field cache, Field dependency)
{
	task.set(cache, transfer.reuse == Reuse::None ? sourceCache : scratchSourceCache);
	task.set(dependency, transfer.waitForWrites ? dependsOnWrites : noDependency);
}

void describeTransfers(Task &task, const Description &description)
{
	task.set(Src1Element, elementHalf).set(ResultElement, elementHalf);
	task.set(Src1Cache, idleSourceCache).set(Src2Cache, idleSourceCache);
	task.set(Src1Weave, 1).set(DstWeave, 1);
	task.set(SrcHint, oneSourceHint).set(DstCache, resultCache);
	task.set(SrcLoc, task.get(SrcEn)).set(DstLoc, task.get(DstEn));

	if (const auto &first = description.source.memory) {
		setSource(task, *first, Src1Cache, Src1Dependency);
		setStrides(task, *first, { Src1Row, Src1Plane, Src1Depth, Src1Group });
	}
	if (description.second) {
		task.set(Src2Element, elementHalf);
		if (const auto &second = description.second->memory) {
			// The low bit of the first format is set whichever source is read.
			task.set(Src1Format, task.get(Src1Format) | 1);
			task.set(Src2Format, h13SecondFormatHalves).set(SrcHint, 0);
			setSource(task, *second, Src2Cache, Src2Dependency);
			setStrides(task, *second, { Src2Row, Src2Plane, Src2Depth, Src2Group });
		}
	}
	if (const auto &result = description.result.memory) {
		if (result->reuse == Reuse::Later)
			task.set(DstCache, scratchResultCache);
		setStrides(task, *result, { DstRow, DstPlane, DstDepth, DstGroup });
	}
}

void describe(Task &task, const Description &description)
{
	const auto *neural = std::get_if<Neural>(&description.unit);

	for (const Field field : { Din, Dout, Kw, Kh, Sx, Sy, Ox, Oy, UnicastCin })
		if (!task.get(field))
			task.set(field, 1);
	task.set(DepthKernel, h13PlainDepthKernel).set(Scheduling, scheduling);
	describeTransfers(task, description);
	if (!neural) {
		task.set(Scale, halfOne).set(PreScale, halfOne).set(FinalScale, floatOne);
		return;
	}

	task.set(PaletteBits, 8);
	if (neural->mode == ModeConvolve)
		task.set(KernelFormat, elementHalf).set(BinaryPoint, halfBinaryPoint);
	for (unsigned engine = 0; engine < neuralEngines; engine++)
		task.set(CoeffCache, streamCache, engine).set(CoeffSize, lineSize, engine);
	for (unsigned stream = 0; stream < 4; stream++)
		task.set(ExtraCache, streamCache, stream);
}

void describeStreams(Task &task, const Streams &streams)
{
	if (streams.tableApart)
		fail(EINVAL, "on {}, a lookup table must lead each stream",
		     toString(Generation::H13));
	for (unsigned engine = 0; engine < streams.engines.size(); engine++)
		task.set(CoeffCache, streamCache, engine);
}

void place(Task &task, bool first, bool last)
{
	task.set(Events, task.get(Events) | everyTaskEvents | (last ? lastTaskEvents : 0));
	task.set(DebugEvents, everyTaskDebugEvents | (last ? lastTaskDebugEvents : 0) |
				      (first && last ? onlyTaskDebugEvents : 0));
}

} // namespace

const Encoder h13Encoder{
	.tableLeadsStreams = true,
	.copyWorkUnit = { 1, 1, 1 },
	.copyDoubleBuffered = true,
	.describe = describe,
	.describeStreams = describeStreams,
	.place = place,
};

} // namespace ane::isa
