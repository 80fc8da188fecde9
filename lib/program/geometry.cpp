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

bool hasSecondSource(const Task &task)
{
	const uint32_t kind = task.get(TaskType);

	return kind == KindBinary || kind == KindGain || kind == KindBinaryReduce;
}

bool reduces(const Task &task)
{
	return task.get(TaskType) == KindUnaryReduce || task.get(TaskType) == KindBinaryReduce;
}

Shape inputShape(const Task &task)
{
	return { task.get(Groups), task.get(Cin), task.get(Hin), task.get(Win) };
}

Shape resultShape(const Task &task)
{
	if (reduces(task))
		return { task.get(Groups), task.get(Cin), 1, 1 };
	return { task.get(Groups), task.get(Cout), task.get(Hout), task.get(Wout) };
}

bool isTransposed(const Task &task, Port port)
{
	const bool planarBit =
		task.generation() == Generation::H14 && task.get(TaskType) != KindNeural;

	return task.get(choose(port, TransposeSrc1, TransposeSrc2,
			       planarBit ? TransposePlanar : Transpose));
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

Strides memoryStrides(const Task &task, Port port)
{
	return { portOffset(task, port),
		 task.get(choose(port, Src1Group, Src2Group, DstGroup)) & memoryMask,
		 task.get(choose(port, Src1Plane, Src2Plane, DstPlane)) & memoryMask,
		 task.get(choose(port, Src1Row, Src2Row, DstRow)) & memoryMask };
}

Strides l2Strides(const Task &task, Port port)
{
	return { task.get(choose(port, L2Src1Offset, L2Src2Offset, L2ResultOffset)) & l2Mask,
		 task.get(choose(port, L2Src1Group, L2Src2Group, L2ResultGroup)) & l2Mask,
		 task.get(choose(port, L2Src1Channel, L2Src2Channel, L2ResultChannel)) & l2Mask,
		 task.get(choose(port, L2Src1Row, L2Src2Row, L2ResultRow)) & l2Mask };
}

uint64_t reach(const Shape &shape, const Strides &strides, uint64_t rowUnit)
{
	if (!shape.n || !shape.c || !shape.h || !shape.w)
		return 0;
	return saturatingAdd(strides.offset, (shape.n - 1) * strides.group +
						     (shape.c - 1) * strides.channel +
						     (shape.h - 1) * strides.row +
						     roundUp(shape.w * sizeof(Half), rowUnit));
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
		return task.get(SrcEn) && task.get(Src2Type) != SecondFromL2;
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
		return reach(storedShape(task, port), memoryStrides(task, port), lineSize);

	uint64_t end = 0;
	for (unsigned engine = 0; engine < neuralEngines; engine++)
		if (task.get(CoeffEn, engine))
			end = std::max(end, saturatingAdd(streamOffset(task, engine),
							  task.get(CoeffSize, engine)));
	return end;
}

std::vector<std::vector<Share>> shareChannels(const Task &task)
{
	const uint32_t channels = task.get(Cout);
	const uint32_t engines = 1U << task.get(ActiveNe);
	std::vector<std::vector<Share>> shares;

	for (uint32_t first = 0; first < channels;) {
		const auto lanes = std::min<uint32_t>(1U << task.get(OcgSize),
						      divideUp(channels - first, engines));

		for (size_t engine = 0; engine < engines && first < channels; engine++) {
			shares.resize(std::max(shares.size(), engine + 1));
			shares[engine].push_back({ first, std::min(lanes, channels - first) });
			first += lanes;
		}
	}
	return shares;
}

} // namespace ane::geometry
