// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "geometry.h"

#include <algorithm>

namespace ane::geometry
{

using enum Field;

namespace
{

/// The low bits of offsets and strides don't exist in the registers.
constexpr uint64_t memoryMask = ~(lineSize - 1);
constexpr uint64_t l2Mask = ~uint64_t{ 15 };

Field choose(Port port, Field first, Field second, Field result)
{
	return port == Port::Source1 ? first : port == Port::Source2 ? second : result;
}

uint64_t saturatingAdd(uint64_t a, uint64_t b)
{
	return a + std::min(b, ~a);
}

} // namespace

Strides paddedStrides(const Shape &shape)
{
	const uint64_t row = roundUp(shape.w * sizeof(Half), lineSize);

	return { 0, row * shape.h * shape.c, row * shape.h, row };
}

bool hasSecondSource(const Task &task)
{
	const uint32_t kind = task.get(TaskType);

	return kind == KindBinary || kind == KindGain || kind == KindBinaryReduce;
}

uint32_t secondRoute(const Task &task)
{
	return task.get(L2SrcBit25) << 2 | task.get(Src2Type);
}

bool reduces(const Task &task)
{
	return task.get(TaskType) == KindUnaryReduce || task.get(TaskType) == KindBinaryReduce;
}

bool readsWeights(const Task &task)
{
	return task.get(TaskType) == KindNeural && task.get(OpMode) == ModeConvolve &&
	       !task.get(UnitKernel);
}

bool sumsChannels(const Task &task)
{
	return task.get(TaskType) == KindNeural && task.get(OpMode) == ModeConvolve &&
	       task.get(UnitKernel) && !task.get(Unicast) && task.get(Cout) == 1;
}

bool tableLeadsStreams(const Task &task)
{
	return task.get(TaskType) == KindNeural && task.get(Nonlinear) == ActivationTable &&
	       (task.generation() == Generation::H13 || (readsWeights(task) && !task.get(TableEn)));
}

bool readsWovenWeights(const Task &task)
{
	return task.get(CommonBit29) && readsWeights(task);
}

uint32_t windowDepth(const Task &task)
{
	if (task.get(TaskType) == KindPooling)
		return 1;
	return task.get(task.get(Unicast) ? UnicastCin : Cin);
}

Shape inputShape(const Task &task)
{
	return { task.get(Groups), task.get(Cin), task.get(Hin), task.get(Win) };
}

Shape resultShape(const Task &task)
{
	if (reduces(task))
		return { task.get(Groups), task.get(Cin), 1, 1 };
	// The registers describe the grid before upsampling.
	return { task.get(Groups), task.get(Cout), task.get(Hout) * std::max(task.get(Oy), 1U),
		 task.get(Wout) * std::max(task.get(Ox), 1U) };
}

bool isTransposed(const Task &task, Port port)
{
	if (port != Port::Destination)
		return task.get(port == Port::Source1 ? TransposeSrc1 : TransposeSrc2);
	if (task.get(TaskType) == KindNeural)
		return task.get(Transpose);
	return task.get(TransposePlanar) ||
	       (task.generation() == Generation::H13 && task.get(Transpose));
}

Shape storedShape(const Task &task, Port port)
{
	Shape shape = port == Port::Destination ? resultShape(task) : inputShape(task);

	if (port != Port::Destination) {
		const uint32_t broadcast =
			task.get(port == Port::Source1 ? Broadcast1 : Broadcast2);

		if (broadcast & BroadcastC)
			shape.c = 1;
		if (broadcast & BroadcastH)
			shape.h = 1;
		if (broadcast & BroadcastW)
			shape.w = 1;
	}
	if (port == Port::Source2 && task.get(TaskType) == KindGain) {
		shape.h = 2;
		shape.w = 1;
	}
	if (isTransposed(task, port))
		std::swap(shape.c, shape.w);
	return shape;
}

StrideFields memoryStrideFields(Port port)
{
	return { choose(port, Src1Group, Src2Group, DstGroup),
		 choose(port, Src1Plane, Src2Plane, DstPlane),
		 choose(port, Src1Row, Src2Row, DstRow) };
}

Strides memoryStrides(const Task &task, Port port)
{
	const StrideFields fields = memoryStrideFields(port);

	return { portOffset(task, port), task.get(fields.group) & memoryMask,
		 task.get(fields.channel) & memoryMask, task.get(fields.row) & memoryMask };
}

Strides l2Strides(const Task &task, Port port)
{
	return { task.get(choose(port, L2Src1Offset, L2Src2Offset, L2ResultOffset)) & l2Mask,
		 task.get(choose(port, L2Src1Group, L2Src2Group, L2ResultGroup)) & l2Mask,
		 task.get(choose(port, L2Src1Channel, L2Src2Channel, L2ResultChannel)) & l2Mask,
		 task.get(choose(port, L2Src1Row, L2Src2Row, L2ResultRow)) & l2Mask };
}

Storage storage(const Task &task, Port port)
{
	// H13's two sources share the interleave of the first one's format.
	const bool shared = port == Port::Source2 && task.generation() == Generation::H13;
	const uint32_t format = task.get(choose(port, Src1Format, Src2Format, DstFormat));
	const uint32_t rest = format & ~formatInterleaveMask;
	const unsigned interleave =
		((shared ? task.get(Src1Format) : format) & formatInterleaveMask) >>
		formatInterleaveShift;
	const uint32_t element = task.get(choose(port, Src1Element, Src2Element, ResultElement));
	Storage found{ element >= elementHalf ? 2U : 1U, std::max(interleave, 1U) };

	found.zeroFilled = port == Port::Destination &&
			   rest == (formatHalvesZeroFilled & ~formatInterleaveMask);
	found.known = element == elementHalf &&
		      (interleave == 1 || interleave == 4 || interleave == 8) &&
		      (shared ? format == h13SecondFormatHalves
			      : found.zeroFilled || rest == (formatHalves & ~formatInterleaveMask));
	return found;
}

uint64_t reach(const Shape &shape, const Strides &strides, uint64_t rowUnit, const Storage &storage)
{
	if (!shape.n || !shape.c || !shape.h || !shape.w)
		return 0;

	const uint64_t row = uint64_t{ shape.w } * storage.interleave * storage.elementSize;
	return saturatingAdd(strides.offset,
			     (shape.n - 1) * strides.group +
				     (shape.c - 1) / storage.interleave * strides.channel +
				     (shape.h - 1) * strides.row + roundUp(row, rowUnit));
}

uint64_t portOffset(const Task &task, Port port)
{
	const PortFields &fields = fieldsOf(port);

	return (uint64_t{ task.get(fields.offsetHigh) } << 32 | task.get(fields.offset)) &
	       memoryMask;
}

uint64_t streamOffset(const Task &task, unsigned engine)
{
	return saturatingAdd(portOffset(task, Port::Coefficients),
			     task.get(CoeffBase, engine) & memoryMask);
}

bool isActive(const Task &task, Port port)
{
	switch (port) {
	case Port::Source1:
		return task.get(SrcEn) &&
		       (task.get(Src1Type) == RouteBoth || task.get(Src1Type) == RouteMemory);
	case Port::Source2:
		return task.get(SrcEn) && secondRoute(task) != RouteL2 &&
		       secondRoute(task) != RouteChain;
	case Port::Destination:
		return task.get(DstEn);
	case Port::Table:
		return task.get(TableEn);
	case Port::Coefficients:
		break;
	}
	for (unsigned engine = 0; engine < neuralEngines; engine++)
		if (task.get(CoeffEn, engine))
			return true;
	return false;
}

uint64_t reach(const Task &task, Port port)
{
	if (port == Port::Table)
		return task.get(TableEn)
			       ? saturatingAdd(portOffset(task, port), task.get(TableSize))
			       : 0;
	if (port != Port::Coefficients)
		return reach(storedShape(task, port), memoryStrides(task, port), lineSize,
			     storage(task, port));

	uint64_t end = 0;
	for (unsigned engine = 0; engine < neuralEngines; engine++)
		if (task.get(CoeffEn, engine))
			end = std::max(end, saturatingAdd(streamOffset(task, engine),
							  task.get(CoeffSize, engine)));
	if (!end)
		return 0;

	// With these strides, a stream's size is that of one round of one group.
	const uint64_t rounds =
		divideUp(task.get(Cout), 1U << (task.get(OcgSize) + task.get(ActiveNe)));
	const uint64_t groups = task.get(Groups);
	return saturatingAdd(end,
			     (std::max<uint64_t>(groups, 1) - 1) * task.get(CoeffGroup) +
				     (std::max<uint64_t>(rounds, 1) - 1) * task.get(CoeffRound));
}

Sharing::Sharing(const Task &task)
	: Sharing(task.get(Cout), task.get(ActiveNe), task.get(OcgSize), readsWovenWeights(task))
{
}

Sharing::Sharing(uint32_t channels, unsigned activeNe, unsigned ocgSize, bool inBlocks)
	: channels_(channels), activeNe_(activeNe), lanes_(1U << ocgSize), inBlocks_(inBlocks)
{
}

unsigned Sharing::engines() const
{
	return std::min<uint32_t>(1U << activeNe_, divideUp(channels_, inBlocks_ ? lanes_ : 1));
}

Share Sharing::share(uint32_t round, unsigned engine) const
{
	const uint32_t first = round * (lanes_ << activeNe_);
	const uint32_t count = std::min(channels_ - first, lanes_ << activeNe_);

	if (engine >> activeNe_)
		return { first + count, 0 };
	if (inBlocks_) {
		const uint32_t before = std::min(engine * lanes_, count);

		return { first + before, std::min(lanes_, count - before) };
	}

	const uint32_t each = count >> activeNe_;
	const uint32_t spare = count - (each << activeNe_);
	return { first + engine * each + std::min(engine, spare), each + (engine < spare) };
}

std::vector<std::vector<Share>> shareChannels(uint32_t channels, unsigned activeNe,
					      unsigned ocgSize)
{
	const Sharing sharing(channels, activeNe, ocgSize);
	std::vector<std::vector<Share>> shares(sharing.engines());

	for (unsigned engine = 0; engine < shares.size(); engine++)
		for (uint32_t round = 0; round < sharing.rounds(); round++)
			if (const Share share = sharing.share(round, engine); share.count)
				shares[engine].push_back(share);
	return shares;
}

} // namespace ane::geometry
