// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The compiler's words beside Apple's, from words/ in the folder that ANE_CORPUS names.
#include "../../tables.h"
#include "records.h"
#include "store.h"

#include <filesystem>
#include <fstream>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>
#include <openssl/sha.h>

namespace ane::compiler::forms
{
namespace
{

using enum Field;
using Json = nlohmann::json;
using Words = std::vector<uint32_t>;

Shape imageOf(const Json &sizes)
{
	return { 1, sizes[0], sizes[1], sizes[2] };
}

size_t weightCount(const Json &layer)
{
	return layer["output"][0].get<size_t>() * layer["input"][0].get<size_t>() /
	       layer["groups"].get<size_t>() * layer["kernel"][0].get<size_t>() *
	       layer["kernel"][1].get<size_t>();
}

/// The halves that Apple's compiler was given, where the biases are taken from too.
std::vector<Half> payloadOf(const std::string &recipe, uint32_t count, uint32_t biases)
{
	std::vector<Half> values(count + biases + 64);
	uint32_t state = 3991;

	if (recipe == "counter") {
		for (size_t i = 0; i < values.size(); i++)
			values[i].bits = i + 1;
		return values;
	}

	const bool random = recipe.ends_with("pseudo-random");
	for (Half &value : std::span(values).subspan(64)) {
		state = 1664525 * state + 1013904223;
		value.bits = !random ? 0x3800
				     : (state >> 16 & 0x8000) | (8 + (state >> 26) % 7) << 10 |
					       (state >> 11 & 0x3ff);
	}
	// The file's header was read as weights too.
	for (const auto &[at, bits] : std::map<size_t, uint32_t>{ { 0, 1 },
								  { 2, 2 },
								  { 32, 0xbeef },
								  { 33, 0xdead },
								  { 34, 2 * count },
								  { 35, 2 * count >> 16 },
								  { 38, 128 } })
		values[at].bits = bits;
	return values;
}

Step convolutionOf(Store &store, const Json &layer, const std::string &recipe, size_t count)
{
	const Shape output = imageOf(layer["output"]);
	const std::vector<Half> values = payloadOf(recipe, count, output.c);
	const auto biases = std::span(values).subspan(recipe == "counter" ? count : 0,
						      layer["bias"] ? output.c : 0);

	return step::Convolve{ store.padded(imageOf(layer["input"])),
			       store.padded(output),
			       layer["groups"],
			       layer["kernel"][0],
			       layer["kernel"][1],
			       layer["stride"],
			       layer["pad"][0],
			       layer["pad"][2],
			       kernelOf(values, { biases.begin(), biases.end() }),
			       { .relu = layer["relu"] } };
}

std::vector<Step> imageSteps(Store &store, const Json &example)
{
	const Json &sizes = example["geometry"];
	const std::string op = sizes["op"];
	const std::string recipe =
		example["constants"].is_null() ? "counter" : example["constants"]["weights"];
	const auto input = [&] { return store.padded(imageOf(sizes["input"])); };
	const auto output = [&] { return store.padded(imageOf(sizes["output"])); };

	if (op == "conv")
		return { convolutionOf(store, sizes, recipe, weightCount(sizes)) };
	if (op == "sequence") {
		const Json &layers = sizes["layers"];
		const size_t count = std::max(weightCount(layers[0]), weightCount(layers[1]));

		return { convolutionOf(store, layers[0], recipe, count),
			 convolutionOf(store, layers[1], recipe, count) };
	}
	if (op == "add")
		return { step::Binary{ output(), output(), output() } };
	if (op == "bilinear2x" || op == "nearest2x")
		return { step::Upsample{ input(), output(), op == "bilinear2x" } };
	if (op == "sigmoid")
		return { step::Copy{ input(), output(), { .table = exp2Table() } } };
	return {};
}

std::vector<Step> matrixSteps(Store &store, const Json &example)
{
	const Json &sizes = example["geometry"];
	const std::string op = sizes["op"];
	const auto size = [&](const char *name) { return sizes.value(name, 1U); };
	const auto matrix = [&](const char *down, const char *across) {
		return store.padded({ 1, size("B"), size(down), size(across) });
	};
	const auto image = [&] { return store.padded({ 1, size("C"), size("H"), size("W") }); };

	if (op == "linear") {
		Kernel kernel;

		for (uint16_t i = 0; sizes["bias"] != "none" && i < size("N"); i++)
			kernel.biases.push_back({ sizes.value("bias_half", i) });
		return { step::Linear{ matrix("M", "K"), matrix("M", "N"), kernel } };
	}
	if (op == "conv1x1")
		return { step::Convolve{ store.padded({ 1, size("K"), 1, size("W") }),
					 store.padded({ 1, size("N"), 1, size("W") }) } };
	if (op == "matmul" && !sizes["transpose_y"])
		return { step::Product{ matrix("M", "K"), matrix("K", "N"), matrix("M", "N") } };
	if (op == "attention")
		return { step::Attention{ matrix("S", "D"), matrix("S", "D"), matrix("S", "D"),
					  matrix("S", "D"), Half::from(sizes["scale"]) } };
	if (op == "transpose")
		return { step::Turn{ matrix("R", "W"), matrix("W", "R") } };
	if (op == "swap_c_h") {
		Block x = image();

		std::swap(x.shape.c, x.shape.h);
		std::swap(x.plane, x.row);
		return { step::Copy{ x, store.padded(x.shape) } };
	}
	if (op == "table")
		return { step::Copy{ image(), image(), { .table = exp2Table() } } };
	if (op == "layer_norm" && sizes["axis"] == "W")
		return { step::Normalise{ image(), image(), Half::from(sizes["epsilon"]) } };
	if (op == "softmax" && sizes["axis"] == "W" && size("H") == 1)
		return { step::Softmax{ image(), image() } };
	if (op == "offset_gain")
		return { step::Affine{ image(), store.padded({ 1, 1, 2, size("C") }), image() } };
	if (op == "mul")
		return { step::Binary{ image(),
				       sizes.contains("operand")
					       ? store.padded(imageOf(sizes["operand"]))
					       : image(),
				       image(), layer::Operation::Multiply } };
	return {};
}

Task decoded(Generation generation, std::span<const uint32_t> words)
{
	Task task(generation);

	EXPECT_EQ(task.load(words), std::nullopt);
	return task;
}

/// Apple's tasks by their numbers, since an example may leave some out.
std::map<size_t, Task> applesTasks(Generation generation, const Json &example)
{
	std::map<size_t, Task> tasks;

	for (const Json &texts : example["tasks"]) {
		Words words;

		for (const Json &text : texts)
			words.push_back(std::stoul(text.get<std::string>(), nullptr, 16));

		const Task task = decoded(generation, words);
		tasks.emplace(task.get(TaskId), task);
	}
	return tasks;
}

/// Apple's compiler writes a temporary over an earlier one, and waits for the kernel DMA's last
/// read of that. The linker has no need to, so the description can't say it.
uint32_t waitForStreams(Generation generation, uint32_t tasksBetween)
{
	return generation == Generation::H13 ? 1 << 19 | tasksBetween << 22
					     : 1 << 27 | tasksBetween << 28;
}

/// Puts each buffer where the example's first use of it is. All later uses must then agree.
std::vector<Task> linkAsApple(const Store &store, const std::map<size_t, Task> &apples)
{
	using Place = std::pair<unsigned, uint64_t>;
	std::vector<Description> tasks = store.tasks();
	std::map<BufferId, Place> places;
	std::map<Place, size_t> lastReadAsStreams;
	std::vector<Task> linked;
	Chain chain(store.generation);

	nameWriters(tasks);
	for (size_t i = 0; i < tasks.size(); i++) {
		uint32_t wait = 0;

		forEachAddress(tasks[i], [&](Port port, unsigned &tile, uint64_t &offset) {
			if (!places.contains(tile)) {
				const Task &apple = apples.at(i);
				const uint64_t there = port == Port::Coefficients
							       ? geometry::streamOffset(apple, 0)
							       : geometry::portOffset(apple, port);

				places[tile] = { apple.tile(port).value_or(0), there - offset };
			}

			const Place place = places[tile];
			if (port == Port::Coefficients)
				lastReadAsStreams[place] = i;
			if (port == Port::Destination && lastReadAsStreams.contains(place))
				wait = waitForStreams(store.generation,
						      i - lastReadAsStreams[place] - 1);
			tile = place.first;
			offset += place.second;
		});
		isa::append(chain, isa::encode(store.generation, tasks[i]), i + 1 == tasks.size());

		const uint32_t address = placeOf(store.generation, DstEn).address;
		const std::span words = chain.words(i);
		records::forEachWrite(store.generation, words, [&](const records::Write &write) {
			if (write.address == address)
				words[write.first] |= wait;
		});
		// The next task's size and place come with that task.
		if (i > apples.rbegin()->first)
			break;
	}
	for (size_t i = 0; i < chain.taskCount(); i++)
		linked.push_back(decoded(store.generation, chain.words(i)));
	return linked;
}

/// Leaves out estimates, the length and filler of H14's records, and H13's power hint. The examples
/// of transformers give H13's axes of size 1 their strides in more than one way.
Task comparable(Task task, bool freeStrides)
{
	task.set(Cycles, 0);
	if (task.generation() == Generation::H14)
		return task.set(TaskWords, 0).set(Filler, 0);
	if (!freeStrides)
		return task;

	task.set(PowerCategory, 0).set(Src1Depth, 0).set(Src2Depth, 0).set(DstDepth, 0);
	for (const Port port : { Port::Source1, Port::Source2, Port::Destination }) {
		const geometry::StrideFields fields = geometry::memoryStrideFields(port);
		const Shape shape = geometry::storedShape(task, port);

		for (const auto &[field, size] :
		     { std::pair{ fields.group, shape.n }, std::pair{ fields.channel, shape.c },
		       std::pair{ fields.row, shape.h } })
			if (size == 1)
				task.set(field, 0);
	}
	return task;
}

std::string differences(const Task &ours, const Task &apples)
{
	const TaskImage our(ours);
	const TaskImage apple(apples);
	std::string text;
	size_t index = 0;
	const auto compare = [&](std::string_view kind, uint32_t where) {
		if (our.words[index] != apple.words[index] ||
		    our.slots[index] != apple.slots[index])
			text += fmt::format(" {} {:#x} is {:#x}, not {:#x};", kind, where,
					    our.words[index], apple.words[index]);
		index++;
	};

	for (uint32_t word = 0; word < longestHeader; word++)
		compare("header word", word);
	for (const ane::Block &block : blocksOf(ours.generation()))
		for (uint32_t i = 0; i < block.count; i++)
			compare("register", block.address + 4 * i);
	return text;
}

std::string digestOf(std::span<const std::byte> bytes)
{
	std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};

	SHA256(reinterpret_cast<const unsigned char *>(bytes.data()), bytes.size(), digest.data());
	return fmt::format("{:02x}", fmt::join(digest, ""));
}

class ApplesWords : public testing::Test
{
protected:
	void SetUp() override
	{
		if (!std::getenv("ANE_CORPUS"))
			GTEST_SKIP() << "ANE_CORPUS is not set";
	}

	/// Calls @p check with each example that is a step, and that step's forms. It returns
	/// whether the example counts, and this how many did.
	static size_t count(const std::string &family,
			    const std::function<bool(const Json &, const Store &)> &check)
	{
		const std::filesystem::path corpus = std::getenv("ANE_CORPUS");
		size_t found = 0;

		for (const auto &file :
		     std::filesystem::directory_iterator(corpus / "words" / family)) {
			const Json example = Json::parse(std::ifstream(file.path()));
			Store store(example["target"] == "h13" ? Generation::H13 : Generation::H14);
			SCOPED_TRACE(file.path().stem().string());

			for (const Step &step :
			     (family == "conv" ? imageSteps : matrixSteps)(store, example))
				store.append(step, true);
			found += !store.forms.empty() && check(example, store);
		}
		return found;
	}

	static bool isEqual(const Json &example, const Store &store, bool freeStrides)
	{
		const std::map<size_t, Task> apples = applesTasks(store.generation, example);
		std::string text;

		if (store.tasks().size() != example.value("task_count", apples.size())) {
			ADD_FAILURE() << "has " << store.tasks().size() << " tasks";
			return false;
		}

		const std::vector<Task> ours = linkAsApple(store, apples);
		for (const auto &[number, apple] : apples) {
			const std::string wrong = differences(comparable(ours[number], freeStrides),
							      comparable(apple, freeStrides));

			if (!wrong.empty())
				text += fmt::format("task {}:{}\n", number, wrong);
		}
		EXPECT_EQ(text, "");
		return text.empty();
	}
};

TEST_F(ApplesWords, ConvolutionNetworksAreEqualWhereAppleTakesThePlainSchedule)
{
	const size_t equal = count("conv", [](const Json &example, const Store &store) {
		const Json &differing = example["baseline_differs_in"];
		// On H14 the slices share their source, as Apple's do.
		const bool shares = store.forms.size() == 1 && store.forms[0].tasks.size() > 1;

		return (differing.empty() || shares) && isEqual(example, store, false);
	});

	fmt::print("{} examples of convolution networks are equal in every word\n", equal);
	EXPECT_GE(equal, 21U);
}

TEST_F(ApplesWords, TransformersAreEqual)
{
	const size_t equal = count("transformer", [](const Json &example, const Store &store) {
		return isEqual(example, store, true);
	});

	fmt::print("{} examples of transformers are equal in every word\n", equal);
	EXPECT_GE(equal, 28U);
}

TEST_F(ApplesWords, ConstantsHaveTheSameDigests)
{
	const size_t equal = count("conv", [](const Json &example, const Store &store) {
		const Json &constants = example["constants"];

		if (constants.is_null())
			return false;

		const std::vector<std::byte> bytes = store.constants();
		EXPECT_EQ(bytes.size(), constants["size"].get<size_t>());
		EXPECT_EQ(digestOf(bytes), constants["sha256"].get<std::string>());
		return true;
	});

	fmt::print("{} digests of constants were compared\n", equal);
	EXPECT_GE(equal, 19U);
}

} // namespace
} // namespace ane::compiler::forms
