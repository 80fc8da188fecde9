// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What binaries that were linked against ANE_CXX_1.0 call, where the present headers declare
// something else. Since then Layout has grown, and Tile and ProgramParts with it; Field has become
// wider, and one has moved; and two functions have gained an argument. A member function takes its
// object first.
#include <ane/datapath.h>
#include <ane/device.h>

#include "fork.h"
#include "program_data.h"

#define ANE_1_0(function, symbol) asm(".symver " #function ", " symbol "@ANE_CXX_1.0")

using namespace ane;

namespace ane::v1_0
{

using Field = uint8_t;

struct Layout {
	Shape shape;
	uint64_t batchStride;
	uint64_t planeStride;
	uint64_t rowStride;
};

struct Tile {
	unsigned index;
	Role role;
	uint64_t size;
	std::string name;
	Layout layout;
};

struct ProgramParts {
	Chain chain;
	std::vector<std::byte> constants;
	uint64_t constantsSize;
	std::vector<Tile> tiles;
};

} // namespace ane::v1_0

namespace
{

Layout toNew(const v1_0::Layout &old)
{
	return { old.shape, old.batchStride, old.planeStride, old.rowStride };
}

v1_0::Layout toOld(const Layout &layout)
{
	return { layout.shape, layout.batchStride, layout.planeStride, layout.rowStride };
}

std::vector<v1_0::Tile> toOld(const std::vector<Tile> &tiles)
{
	std::vector<v1_0::Tile> old;

	for (const Tile &tile : tiles) {
		if (tile.layout != toNew(toOld(tile.layout)))
			fail(ENOEXEC,
			     "tile {} does not hold planar float16, and this application was built "
			     "with headers that know nothing else; build it again",
			     tile.index);
		old.push_back({ tile.index, tile.role, tile.size, tile.name, toOld(tile.layout) });
	}
	return old;
}

struct OlderTiles {
	std::vector<v1_0::Tile> inputs;
	std::vector<v1_0::Tile> outputs;
	std::vector<v1_0::Tile> all;
};

const OlderTiles &olderTiles(const Program &program)
{
	static ForkSafeMutex mutex;
	const std::lock_guard guard(mutex);
	const ProgramData &data = ProgramHandle::dataOf(program);

	if (!data.olderTiles)
		data.olderTiles = withContext(data.name, [&] {
			return std::make_shared<OlderTiles>(OlderTiles{
				toOld(data.inputs), toOld(data.outputs), toOld(data.tiles) });
		});
	return *static_cast<const OlderTiles *>(data.olderTiles.get());
}

/// Src2Type began one bit higher, and L2SrcHints had the bit that is now its lowest.
constexpr unsigned hintBits = 21;

bool hasMoved(Field field)
{
	return field == Field::Src2Type || field == Field::L2SrcHints;
}

/// Sets a field that has moved, by calling @p set for today's fields.
template <typename Set>
void setMoved(const Task &task, Field field, uint32_t value, const Set &set)
{
	const uint32_t type = task.get(Field::Src2Type);

	if (field == Field::L2SrcHints) {
		set(field, value & ~(1U << hintBits));
		set(Field::Src2Type, (type & 2) | value >> hintBits);
	} else if (task.generation() == Generation::H13) {
		set(Field::L2SrcBit25, value >> 1);
		set(field, (value & 1) << 1 | (type & 1));
	} else {
		set(field, value << 1 | (type & 1));
	}
}

} // namespace

// C linkage gives the assembler plain names.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wreturn-type-c-linkage"
#endif
#pragma GCC visibility push(default)
extern "C" {

std::string_view oldFieldName(v1_0::Field field)
{
	return toString(Field{ field });
}
ANE_1_0(oldFieldName, "_ZN3ane8toStringENS_5FieldE");

uint32_t oldGet(const Task *task, v1_0::Field field, unsigned lane)
{
	const uint32_t value = task->get(Field{ field }, lane);

	if (Field{ field } == Field::L2SrcHints)
		return value | (task->get(Field::Src2Type) & 1) << hintBits;
	if (Field{ field } != Field::Src2Type)
		return value;
	return value >> 1 |
	       (task->generation() == Generation::H13 ? task->get(Field::L2SrcBit25) << 1 : 0);
}
ANE_1_0(oldGet, "_ZNK3ane4Task3getENS_5FieldEj");

Task *oldSet(Task *task, v1_0::Field field, uint32_t value, unsigned lane)
{
	if (!hasMoved(Field{ field }))
		return &task->set(Field{ field }, value, lane);

	setMoved(*task, Field{ field }, value,
		 [&](Field part, uint32_t bits) { task->set(part, bits, lane); });
	return task;
}
ANE_1_0(oldSet, "_ZN3ane4Task3setENS_5FieldEjj");

uint32_t oldWordOf(const Task *task, v1_0::Field field, unsigned lane)
{
	return task->wordOf(Field{ field }, lane);
}
ANE_1_0(oldWordOf, "_ZNK3ane4Task6wordOfENS_5FieldEj");

Chain *oldPatch(Chain *chain, size_t task, v1_0::Field field, uint32_t value, unsigned lane)
{
	if (!hasMoved(Field{ field }))
		return &chain->patch(task, Field{ field }, value, lane);

	Task present(chain->generation());

	present.load(chain->words(task));
	setMoved(present, Field{ field }, value,
		 [&](Field part, uint32_t bits) { chain->patch(task, part, bits, lane); });
	return chain;
}
ANE_1_0(oldPatch, "_ZN3ane5Chain5patchEmNS_5FieldEjj");

v1_0::Layout oldPadded(const Shape &shape)
{
	return toOld(Layout::padded(shape));
}
ANE_1_0(oldPadded, "_ZN3ane6Layout6paddedERKNS_5ShapeE");

bool oldValid(const v1_0::Layout *layout)
{
	return toNew(*layout).valid();
}
ANE_1_0(oldValid, "_ZNK3ane6Layout5validEv");

void oldPackHalves(const v1_0::Layout &layout, std::span<const Half> dense,
		   std::span<std::byte> tile)
{
	pack(toNew(layout), dense, tile);
}
ANE_1_0(oldPackHalves, "_ZN3ane4packERKNS_6LayoutESt4spanIKNS_4HalfELm18446744073709551615EES3_"
		       "ISt4byteLm18446744073709551615EE");

void oldPackFloats(const v1_0::Layout &layout, std::span<const float> dense,
		   std::span<std::byte> tile)
{
	pack(toNew(layout), dense, tile);
}
ANE_1_0(oldPackFloats, "_ZN3ane4packERKNS_6LayoutESt4spanIKfLm18446744073709551615EES3_"
		       "ISt4byteLm18446744073709551615EE");

void oldUnpackHalves(const v1_0::Layout &layout, std::span<const std::byte> tile,
		     std::span<Half> dense)
{
	unpack(toNew(layout), tile, dense);
}
ANE_1_0(oldUnpackHalves, "_ZN3ane6unpackERKNS_6LayoutESt4spanIKSt4byteLm18446744073709551615EES3_"
			 "INS_4HalfELm18446744073709551615EE");

void oldUnpackFloats(const v1_0::Layout &layout, std::span<const std::byte> tile,
		     std::span<float> dense)
{
	unpack(toNew(layout), tile, dense);
}
ANE_1_0(oldUnpackFloats, "_ZN3ane6unpackERKNS_6LayoutESt4spanIKSt4byteLm18446744073709551615EES3_"
			 "IfLm18446744073709551615EE");

const std::vector<v1_0::Tile> *oldInputs(const Program *program)
{
	return &olderTiles(*program).inputs;
}
ANE_1_0(oldInputs, "_ZNK3ane7Program6inputsEv");

const std::vector<v1_0::Tile> *oldOutputs(const Program *program)
{
	return &olderTiles(*program).outputs;
}
ANE_1_0(oldOutputs, "_ZNK3ane7Program7outputsEv");

const std::vector<v1_0::Tile> *oldTiles(const Program *program)
{
	return &olderTiles(*program).all;
}
ANE_1_0(oldTiles, "_ZNK3ane7Program5tilesEv");

// A network's tensors show their layouts through inline functions.
Network oldLoad(const Device *device, const Program &program, Interface interface)
{
	olderTiles(program);
	return device->load(program, interface);
}
ANE_1_0(oldLoad, "_ZNK3ane6Device4loadERKNS_7ProgramENS_9InterfaceE");

Network oldLoadWith(const Device *device, const Program &program, const Buffer &constants,
		    uint64_t offset)
{
	olderTiles(program);
	return device->load(program, constants, offset);
}
ANE_1_0(oldLoadWith, "_ZNK3ane6Device4loadERKNS_7ProgramERKNS_6BufferEm");

void oldMakeParts(void *memory, const Program &program)
{
	ProgramParts parts(program);

	new (memory) v1_0::ProgramParts{ std::move(parts.chain), std::move(parts.constants),
					 parts.constantsSize, olderTiles(program).all };
}
ANE_1_0(oldMakeParts, "_ZN3ane12ProgramPartsC1ERKNS_7ProgramE");

void oldMakePartsAsBase(void *memory, const Program &program)
{
	oldMakeParts(memory, program);
}
ANE_1_0(oldMakePartsAsBase, "_ZN3ane12ProgramPartsC2ERKNS_7ProgramE");

v1_0::ProgramParts *oldAddTensor(v1_0::ProgramParts *old, unsigned index, Role role,
				 std::string name, const Shape &shape)
{
	ProgramParts parts(old->chain.generation());

	old->tiles.push_back(
		toOld(parts.addTensor(index, role, std::move(name), shape).tiles).at(0));
	return old;
}
ANE_1_0(oldAddTensor, "_ZN3ane12ProgramParts9addTensorEjNS_4RoleENSt7__cxx1112basic_"
		      "stringIcSt11char_traitsIcESaIcEEERKNS_5ShapeE");

Program oldAssemble(const v1_0::ProgramParts *old, const std::string &name)
{
	ProgramParts parts(old->chain.generation());

	parts.chain = old->chain;
	parts.constants = old->constants;
	parts.constantsSize = old->constantsSize;
	for (const v1_0::Tile &tile : old->tiles)
		parts.tiles.push_back(
			{ tile.index, tile.role, tile.size, tile.name, toNew(tile.layout) });
	return parts.assemble(name);
}
ANE_1_0(oldAssemble,
	"_ZNK3ane12ProgramParts8assembleERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE");

std::vector<Array> oldSimulate(const Program &program, std::span<const Array> inputs)
{
	return datapath::simulate(program, inputs);
}
ANE_1_0(oldSimulate,
	"_ZN3ane8datapath8simulateERKNS_7ProgramESt4spanIKNS_5ArrayELm18446744073709551615EE");

} // extern "C"
#pragma GCC visibility pop
