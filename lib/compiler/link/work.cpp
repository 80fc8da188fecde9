// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What a task costs, read from its words.
#include "sequence.h"

namespace ane::compiler
{

using enum Field;

namespace
{

/// The pixels that the neural engines compute at a time.
constexpr uint64_t workUnit = 128;

uint64_t bytesThrough(const Task &task, Port port)
{
	if (!geometry::isActive(task, port))
		return 0;

	const Shape shape = geometry::storedShape(task, port);
	const unsigned weave = geometry::storage(task, port).interleave;

	return uint64_t{ shape.n } * divideUp(shape.c, weave) * shape.h *
	       roundUp(uint64_t{ shape.w } * weave * sizeof(Half), lineSize);
}

uint64_t coefficientBytes(const Task &task)
{
	uint64_t bytes = 0;

	for (unsigned engine = 0; engine < neuralEngines; engine++)
		if (task.get(CoeffEn, engine))
			bytes += task.get(CoeffSize, engine);
	// With a stride between rounds, the sizes are those of one round of one group.
	if (task.get(CoeffRound))
		bytes *= task.get(Groups) *
			 divideUp(task.get(Cout), 1U << (task.get(ActiveNe) + task.get(OcgSize)));
	return bytes + (task.get(TableEn) ? tableSize : 0);
}

} // namespace

Work workOf(const Task &task)
{
	const Shape shape = geometry::resultShape(task);
	Work work{ .tasks = 1, .bytes = coefficientBytes(task) };

	for (const Port port : { Port::Source1, Port::Source2, Port::Destination })
		work.bytes += bytesThrough(task, port);
	if (task.get(TaskType) != KindNeural || task.get(UnitKernel)) {
		work.values = geometry::inputShape(task).elements();
		return work;
	}

	const uint64_t pixels = uint64_t{ task.get(Hout) } * task.get(Wout);
	const uint64_t each = uint64_t{ shape.n } * shape.c * task.get(Kh) * task.get(Kw) *
			      task.get(Ox) * task.get(Oy) *
			      task.get(task.get(Unicast) ? UnicastCin : Cin);

	work.multiplyAdds = each * pixels;
	work.paddedMultiplyAdds = each * std::max(pixels, workUnit);
	return work;
}

} // namespace ane::compiler
