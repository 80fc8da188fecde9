// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Whether a program's accesses stay within its tiles. Each access has three possible verdicts: it
// fits, it surely does not, or the words don't tell.
#include <ane/inspect.h>

#include "geometry.h"
#include "program_data.h"
#include "records.h"

namespace ane
{

using enum Field;

namespace
{

/// What a task's words must be like for the geometry to describe it, by index.
struct Expectations {
	explicit Expectations(Generation generation);

	/// Bits that are clear in every form that we know, in the blocks that shape accesses.
	std::array<uint32_t, TaskImage::size> clear{};
	/// H13: registers that would otherwise hold what another job left.
	std::bitset<TaskImage::size> written;
	/// H14: 0xff for a register that is no address, and so must have no base added.
	std::array<uint8_t, TaskImage::size> plain{};
};

Expectations::Expectations(Generation generation)
{
	const auto forEachWord = [&](std::initializer_list<Field> fields, auto &&visit) {
		for (const Field field : fields) {
			const Place &place = placeOf(generation, field);

			for (unsigned lane = 0; lane < place.lanes; lane++)
				visit(place.index + lane, place.mask << place.shift);
		}
	};
	unsigned index = longestHeader;

	for (const Block &block : blocksOf(generation)) {
		const bool onChip =
			block.name == "l2" || block.name == "planar" || block.name == "neural";

		for (const unsigned end = index + block.count; index < end; index++) {
			clear.at(index) = onChip ? 0 : ~namedBits(generation, index);
			written[index] = !onChip;
		}
	}
	// The rest of an enable's word holds cache hints and waits.
	forEachWord({ SrcEn, Src2Cache, DstEn }, [&](unsigned at, uint32_t) { clear.at(at) = 0; });
	forEachWord({ SrcReserved, SrcExtra, KernelReserved, ExtraEn, ElemMult, Coeff1TileEn,
		      Coeff2TileEn, Coeff3TileEn },
		    [&](unsigned at, uint32_t bits) { clear.at(at) |= bits; });

	forEachWord({ Src1Type, ResultType }, [&](unsigned at, uint32_t) { written.set(at); });
	// These matter only to a stream that is enabled.
	forEachWord({ CoeffBase, CoeffSize, ExtraBase, ExtraSize },
		    [&](unsigned at, uint32_t) { written.reset(at); });
	if (generation == Generation::H14)
		written.reset();

	plain.fill(0xff);
	forEachWord({ Src1Offset, Src1OffsetHigh, Src2Offset, Src2OffsetHigh, DstOffset,
		      DstOffsetHigh, CoeffOffset, CoeffOffsetHigh, TableOffset, TableOffsetHigh,
		      TableAlias },
		    [&](unsigned at, uint32_t) { plain.at(at) = 0; });
}

const Expectations &expectationsOf(Generation generation)
{
	static const Expectations h13(Generation::H13);
	static const Expectations h14(Generation::H14);

	return generation == Generation::H13 ? h13 : h14;
}

bool isH13(const Task &task)
{
	return task.generation() == Generation::H13;
}

bool isWritten(const Task &task, Field field, unsigned lane = 0)
{
	return TaskImage(task).written[placeOf(task.generation(), field).index + lane];
}

unsigned slotOf(const Task &task, Field field)
{
	return TaskImage(task).slots.at(placeOf(task.generation(), field).index);
}

bool hasOnlyKnownBits(const Task &task)
{
	const Expectations &expected = expectationsOf(task.generation());
	const TaskImage image(task);
	uint32_t stray = 0;

	for (size_t index = 0; index < TaskImage::size; index++)
		stray |= (image.words[index] & expected.clear[index]) |
			 (image.slots[index] & expected.plain[index]);
	return !stray;
}

/// Whether the task is of a kind whose sources and result have the shapes that we work out.
bool hasKnownShapes(const Task &task)
{
	const uint32_t kind = task.get(TaskType);
	const auto upsampling = [&](Field field) {
		return task.get(field) == 1 || (task.get(field) == 2 && kind == KindNeural);
	};

	for (const Field field : { Win, Hin, Cin, Cout, Wout, Hout, Groups })
		if (!task.get(field))
			return false;
	if (kind > KindBinaryReduce || task.get(Din) != 1 || task.get(Dout) != 1 ||
	    task.get(DepthKernel) != (isH13(task) ? h13PlainDepthKernel : 0) || !upsampling(Ox) ||
	    !upsampling(Oy) || geometry::secondRoute(task) > RouteChain)
		return false;
	if (!isH13(task) && (task.get(Src2Type) == RouteBoth || task.get(Src2Type) == RouteChain ||
			     task.get(Src1Type) == RouteChain))
		return false;
	if (kind == KindNeural || kind == KindPooling)
		return !task.wordOf(Broadcast1) && (kind == KindNeural || !task.get(Transpose));
	if (task.get(Transpose) && (!isH13(task) || task.get(TransposePlanar)))
		return false;
	return task.get(Cout) == task.get(Cin) && task.wordOf(Wout) == task.wordOf(Win);
}

/// Whether the program itself gives every value that the port's addresses depend on.
bool isSelfContained(const Task &task, Port port)
{
	if (isH13(task)) {
		for (unsigned lane = 0; port == Port::Coefficients && lane < neuralEngines; lane++)
			if (task.get(CoeffEn, lane) &&
			    !(isWritten(task, CoeffBase, lane) && isWritten(task, CoeffSize, lane)))
				return false;
		return true;
	}

	const PortFields &fields = fieldsOf(port);
	if (slotOf(task, fields.offsetHigh) != slotOf(task, fields.offset))
		return false;
	if (port == Port::Table)
		return isWritten(task, TableSize) &&
		       slotOf(task, TableAlias) == slotOf(task, TableOffset) &&
		       task.get(TableAlias) == task.get(TableOffset);
	if (port == Port::Coefficients)
		return true;

	// No program shows what a stride is when it is left out.
	const Shape shape = geometry::storedShape(task, port);
	const geometry::Strides strides = geometry::memoryStrides(task, port);
	const geometry::StrideFields names = geometry::memoryStrideFields(port);
	const auto given = [&](bool matters, uint64_t stride, Field field) {
		return !matters || stride || isWritten(task, field);
	};
	return given(shape.n > 1, strides.group, names.group) &&
	       given(shape.c > geometry::storage(task, port).interleave, strides.channel,
		     names.channel) &&
	       given(shape.h > 1, strides.row, names.row);
}

/// Bytes from the tile's base that an active port can't avoid touching; 0 if in doubt.
uint64_t leastReach(const Task &task, Port port)
{
	const bool neural = task.get(TaskType) == KindNeural;
	const bool table = neural && task.get(Nonlinear) == ActivationTable;

	if (port == Port::Table)
		return table ? geometry::reach(task, port) : 0;
	if (port == Port::Coefficients) {
		const bool weights =
			neural && task.get(OpMode) == ModeConvolve && !task.get(UnitKernel);
		bool needed = (weights || (table && isH13(task))) && !task.get(CoeffGroup) &&
			      !task.get(CoeffRound);

		for (unsigned lane = 1U << task.get(ActiveNe); lane < neuralEngines; lane++)
			needed = needed && !task.get(CoeffEn, lane);
		return needed ? geometry::reach(task, port) : 0;
	}

	const uint32_t route = task.get(ResultType);
	if (port == Port::Source2 && !geometry::hasSecondSource(task))
		return 0;
	if (port == Port::Destination && ((route != RouteMemory && route != RouteBoth) ||
					  task.get(Ox) != 1 || task.get(Oy) != 1))
		return 0;

	const geometry::Storage storage = geometry::storage(task, port);
	return geometry::reach(geometry::storedShape(task, port),
			       geometry::memoryStrides(task, port),
			       storage.zeroFilled ? lineSize : 1, storage);
}

class Judge
{
public:
	Judge(const Program &program, const Chain &chain);

	/// With whether each is certain.
	std::vector<std::pair<Overreach, bool>> findings;
	bool understood = true;

private:
	void judge(uint32_t index, const Task &task, Port port, bool shapesKnown, bool settled);
	uint64_t mostRoom(unsigned tile) const;

	const Program &program_;
	std::array<uint64_t, records::h14SixBits + 1> sizes_{};
};

Judge::Judge(const Program &program, const Chain &chain)
	: program_(program), sizes_{ program.tasksSize(), program.constantsSize() }
{
	const Expectations &expected = expectationsOf(chain.generation());
	Task task(chain.generation());
	bool strayRegister = false;

	for (const Tile &tile : program.tiles())
		sizes_.at(tile.index) = tile.size;

	for (uint32_t index = 0; index < chain.taskCount(); index++) {
		// On H13 a register that we don't know keeps its value, like any other.
		strayRegister = loadTask(program, chain, index, task).has_value() ||
				(strayRegister && isH13(task));

		const bool shapesKnown = hasKnownShapes(task);
		const bool settled =
			shapesKnown && !strayRegister && hasOnlyKnownBits(task) &&
			(TaskImage(task).written & expected.written) == expected.written;

		understood = understood && settled;
		for (const Port port : geometry::allPorts)
			judge(index, task, port, shapesKnown, settled);
	}
}

/// The most that a caller may put behind a tile.
uint64_t Judge::mostRoom(unsigned tile) const
{
	// Through SUBMIT, the constants follow the tasks in tile 0. A program without constants
	// takes any buffer as its constants, and an .anec header may leave room for more.
	if (!tile || (tile == constantsTile && !program_.constantsSize()))
		return UINT64_MAX;
	if (tile == constantsTile && program_.format() == Format::Anec)
		return program_.constantsCapacity();
	return sizes_.at(tile);
}

void Judge::judge(uint32_t index, const Task &task, Port port, bool shapesKnown, bool settled)
{
	// An idle port that names a tile counts too: pre-emption spills the L2 there.
	const std::optional<unsigned> tile = task.tile(port);
	const bool active = geometry::isActive(task, port);

	if (!tile && !active)
		return;

	const uint64_t reach = geometry::reach(task, port);
	const uint64_t size = tile ? sizes_.at(*tile) : 0;
	const bool formatKnown =
		!geometry::carriesTensor(port) || geometry::storage(task, port).known;
	const bool sure = settled && formatKnown && tile && isSelfContained(task, port);

	if (!sure || reach > size || (port == Port::Destination && *tile <= constantsTile))
		understood = false;
	if (reach <= size ||
	    (size && geometry::carriesTensor(port) && !(shapesKnown && formatKnown)))
		return;

	const std::string_view name = fieldsOf(port).name;
	std::string why;
	if (!tile)
		why = fmt::format("{} is enabled but names no tile", name);
	else if (!size)
		why = fmt::format("{} uses tile {}, which has no buffer", name, *tile);
	else
		why = fmt::format("{} needs {} bytes of tile {}, which has {}", name, reach, *tile,
				  size);
	findings.emplace_back(
		Overreach{ index, port, tile.value_or(0), reach, size,
			   fmt::format("task {} reaches past its buffer: {}", index, why) },
		sure && active && leastReach(task, port) > mostRoom(*tile));
}

} // namespace

std::vector<Overreach> checkExtents(const Program &program)
{
	Judge judge(program, Chain(program));
	std::vector<Overreach> found;

	for (auto &[overreach, certain] : judge.findings)
		found.push_back(std::move(overreach));
	return found;
}

Reach judgeReach(const Program &program, const Chain &chain)
{
	Judge judge(program, chain);
	Reach reach{ {}, judge.understood };

	for (auto &[overreach, certain] : judge.findings)
		if (certain)
			reach.certain.push_back(std::move(overreach));
	return reach;
}

Reach judgeReach(const Program &program)
{
	return judgeReach(program, Chain(program));
}

} // namespace ane
