// SPDX-License-Identifier: GPL-2.0-only OR MIT
// H14 starts each task from defaults, so idle units and unused strides are left out.
#include "encoder.h"

namespace ane::isa
{

using enum Field;

namespace
{

/// Values that the compiler writes, and whose bits are not known one by one.
struct SourceCaching {
	uint32_t cache;
	uint32_t hints;
};

constexpr SourceCaching inputCaching{ 0xe2, 0xce };
constexpr SourceCaching rereadCaching{ 0xee, 0xee };
constexpr SourceCaching lastReadCaching{ 0xe4, 0x4e };
constexpr SourceCaching finalPassCaching{ 0xec, 0xce };
constexpr uint32_t idleSourceCache = 0x2;
constexpr uint32_t resultCache = 0xe3;
constexpr uint32_t scratchResultCache = 0xef;
constexpr uint32_t streamCache = 0x2;
constexpr uint32_t rereadStreamCache = 0xec;
constexpr uint32_t lastReadStreamCache = 0xe4;
constexpr uint32_t fullPower = 7;
constexpr uint32_t headerWithDependency = 3;
constexpr unsigned extraStreams = 3;

constexpr uint32_t firstTaskEvents = 0x08;
constexpr uint32_t lastTaskEvents = 0x22;
constexpr uint32_t everyTaskDebugEvents = 0xfff800;
constexpr uint32_t outerTaskDebugEvents = 0x68;

/// Each bit of Field::LiveResults stands for this much of the L2.
constexpr uint32_t liveUnit = 0x10000;

void setStrides(Task &task, Port port, const Transfer &transfer)
{
	const geometry::StrideFields fields = geometry::memoryStrideFields(port);

	if (transfer.shape.h > 1)
		setWide(task, fields.row, transfer.row);
	if (transfer.shape.c > 1)
		setWide(task, fields.channel, transfer.plane);
	if (transfer.shape.n > 1)
		setWide(task, fields.group, transfer.group);
}

void setSource(Task &task, Port port, const Transfer &transfer)
{
	const bool first = port == Port::Source1;
	SourceCaching caching = inputCaching;

	if (transfer.reuse != Reuse::None)
		caching = transfer.reuse == Reuse::Last ? lastReadCaching : rereadCaching;
	else if (transfer.pass != Pass::Only)
		caching = transfer.pass == Pass::Final ? finalPassCaching : rereadCaching;
	task.set(first ? Src1Cache : Src2Cache, caching.cache);
	task.set(first ? Src1Hints : Src2Hints, caching.hints);
	if (first)
		task.set(Src1Dependency, transfer.waitForWrites);
	setStrides(task, port, transfer);
}

void describe(Task &task, const Description &description)
{
	const uint64_t liveUnits = divideUp(description.live, liveUnit);
	const uint64_t deadUnits = std::min<uint64_t>(description.liveFrom / liveUnit, liveUnits);
	const auto *neural = std::get_if<Neural>(&description.unit);

	if (liveUnits > 32)
		fail(EINVAL, "{} live bytes are more than the L2 has", description.live);
	setWide(task, LiveResults, (uint64_t{ 1 } << liveUnits) - (uint64_t{ 1 } << deadUnits));
	task.set(DebugEvents, isPlainCopy(description) ? 0 : everyTaskDebugEvents);
	if (description.after)
		task.set(HeaderForm, headerWithDependency);
	if (description.source.memory)
		setSource(task, Port::Source1, *description.source.memory);
	if (description.second && description.second->memory) {
		task.set(Src2Format, formatHalves);
		if (!description.source.memory)
			task.set(Src1Cache, idleSourceCache);
		setSource(task, Port::Source2, *description.second->memory);
	}
	if (const auto &result = description.result.memory) {
		task.set(DstCache,
			 result->reuse == Reuse::Later ? scratchResultCache : resultCache);
		setStrides(task, Port::Destination, *result);
	}
	if (neural && neural->fullPower)
		task.set(PowerCategory, fullPower);
}

void describeStreams(Task &task, const Streams &streams)
{
	uint32_t cache = streamCache;

	if (streams.reuse != Reuse::None)
		cache = streams.reuse == Reuse::Last ? lastReadStreamCache : rereadStreamCache;
	task.set(KernelBit9, 1);
	for (unsigned engine = 0; engine < streams.engines.size(); engine++) {
		task.set(CoeffCache, cache, engine);
		if (streams.engines[engine].offset)
			task.set(CoeffBase, streams.engines[engine].offset, engine);
	}
	if (!streams.engines.empty())
		setWide(task, CoeffOffset, streams.offset);
	if (streams.round)
		setWide(task, CoeffRound, streams.round);
	if (streams.round && task.get(Groups) > 1)
		setWide(task, CoeffGroup, streams.group);
	if (!streams.tableApart)
		return;

	task.set(TableEn, 1).set(TableCache, streamCache).set(TableSize, tableSize);
	setWide(task, TableOffset, streams.offset + *streams.tableApart);
	task.set(TableAlias, task.get(TableOffset)).bind(Port::Table, streams.tile);
}

void place(Task &task, bool first, bool last)
{
	task.set(Events, (first ? firstTaskEvents : 0) | (last ? lastTaskEvents : 0));
	if (first || last)
		task.set(DebugEvents, task.get(DebugEvents) | outerTaskDebugEvents);
	if (last)
		task.set(KernelLastTask, 1);
	if (first || !task.get(TableEn))
		return;

	// Beside a table's transfer, the idle streams carry the task's number too.
	for (unsigned engine = 0; engine < neuralEngines; engine++)
		task.set(CoeffCache, streamCache, engine);
	for (unsigned stream = 0; stream < extraStreams; stream++)
		task.set(ExtraCache, streamCache, stream);
}

} // namespace

const Encoder h14Encoder{
	.tableLeadsStreams = false,
	.copyWorkUnit = {},
	.copyDoubleBuffered = false,
	.terse = true,
	.describe = describe,
	.describeStreams = describeStreams,
	.place = place,
};

} // namespace ane::isa
