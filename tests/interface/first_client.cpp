// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Uses each type and function that has changed since the first release, as its headers allowed.
#include <ane/datapath.h>
#include <ane/reference.h>
#include <ane/runtime.h>

#include <cstdio>
#include <cstring>

#define REQUIRE(...) require((__VA_ARGS__), #__VA_ARGS__)

namespace
{

void require(bool condition, const char *text)
{
	if (!condition)
		throw std::logic_error(text);
}

/// The library must neither read nor write what follows a value.
template <typename Value>
struct Fenced {
	Value value;
	uint64_t fence = ~0ULL;
};

void useTensors()
{
	const ane::Shape shape{ 1, 3, 1, 2 };
	const Fenced<ane::Layout> layout{ ane::Layout::padded(shape) };
	const std::vector<float> floats{ 1, 2, 3, 4, 5, 6 };
	std::vector<float> back(floats.size());
	std::vector<ane::Half> halves(floats.size());
	std::vector<std::byte> tile(192);

	REQUIRE(layout.value.size() == tile.size() && layout.value.valid());
	ane::pack(layout.value, floats, tile);
	ane::unpack(layout.value, tile, halves);
	std::memset(tile.data(), 0, tile.size());
	ane::pack(layout.value, halves, tile);
	ane::unpack(layout.value, tile, back);
	REQUIRE(back == floats && layout.fence == ~0ULL);

	const ane::Array array{ shape, halves };
	const ane::NpyContents contents = ane::parseNpy(ane::encodeNpy(array), "array");
	REQUIRE(contents.array == array && contents.warnings.empty());
}

void useFields(const ane::Program &program)
{
	static const char *const names[] = {
#define ANE_FIELD(name, h13, h14) #name,
#include <ane/fields.def>
#undef ANE_FIELD
	};
	ane::Task task(program.generation());

	for (size_t i = 0; i < std::size(names); i++)
		REQUIRE(ane::toString(static_cast<ane::Field>(i)) == names[i]);
	task.load(ane::Chain(program).words(0));
	REQUIRE(task.get(ane::Field::Cin) == program.inputs()[0].layout.shape.c);
	REQUIRE(task.set(ane::Field::Hin, 9).wordOf(ane::Field::Win) == 0x90001);

	// Each release has its own number for "from memory", and both mean one bit.
	constexpr ane::Field route = ane::Field::Src2Type;
	const uint32_t memory = sizeof(ane::Field) == 1 ? 1 : 2;
	const uint32_t word = task.wordOf(route);
	ane::Chain chain(program);

	REQUIRE(task.get(route) == memory && task.set(route, 0).wordOf(route) == word - (1 << 24));
	REQUIRE(task.set(route, memory).wordOf(route) == word);
	task.load(chain.patch(0, route, 0).patch(0, route, memory).words(0));
	REQUIRE(task.wordOf(route) == word);

	const uint32_t highestHint = 1 << (sizeof(ane::Field) == 1 ? 21 : 20);
	task.set(ane::Field::L2SrcHints, highestHint);
	REQUIRE(task.get(ane::Field::L2SrcHints) == highestHint && task.get(route) == memory);
	REQUIRE((task.wordOf(route) & 0xfffffc) == highestHint << 2);
}

/// Turns the sum into a product, with one more output.
ane::Program usePrograms(const ane::Program &add)
{
	const ane::Shape shape = add.outputs()[0].layout.shape;
	ane::ProgramParts parts(add);

	REQUIRE(add.inputs().size() == 2 && add.outputs().size() == 1 && add.tiles().size() == 3);
	REQUIRE(add.inputs()[1].name == "input1" && add.inputs()[1].layout.shape == shape);
	REQUIRE(parts.tiles == add.tiles());
	parts.chain.patch(0, ane::Field::PeOp, 1);
	return parts.addTensor(7, ane::Role::Output, "spare", shape).assemble("product");
}

} // namespace

int main(int /*argc*/, char **argv)
try {
	const ane::Program add = ane::Program::read(argv[1]);
	const ane::Program product = usePrograms(add);
	const ane::Shape shape = product.outputs()[1].layout.shape;
	const ane::Array threes{ shape, std::vector(shape.elements(), ane::Half::from(3)) };
	const std::vector<ane::Array> inputs{ threes, threes };
	ane::Network network = ane::Device::open().load(product);

	useTensors();
	useFields(add);
	REQUIRE(ane::datapath::simulate(product, inputs).at(0).values[1].toFloat() == 9);
	network.input(0).write(threes);
	network.input(1).write(threes);
	network.run();
	REQUIRE(network.output(0).read<float>().back() == 9);
	REQUIRE(network.outputs()[1].tile() == product.outputs()[1]);
	REQUIRE(ane::reference::make(add.generation(), "add").program.tiles() == add.tiles());
	try {
		network.input("absent");
	} catch (const ane::Error &error) {
		std::puts(error.code() == ENOENT ? "all is well" : error.what());
	}
	return 0;
} catch (const std::exception &error) {
	std::fprintf(stderr, "%s\n", error.what());
	return 1;
}
