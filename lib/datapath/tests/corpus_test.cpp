// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Real programs, from the folder that ANE_CORPUS names.

#include <ane/datapath.h>
#include <ane/inspect.h>
#include <ane/npy.h>
#include <ane/reference.h>

#include "rules.h"

#include <cstring>
#include <filesystem>
#include <fstream>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

namespace ane
{
namespace
{

namespace fs = std::filesystem;
using Json = nlohmann::json;

class Corpus : public testing::Test
{
protected:
	void SetUp() override
	{
		const char *folder = std::getenv("ANE_CORPUS");

		if (!folder || !*folder)
			GTEST_SKIP() << "ANE_CORPUS is not set";
		root_ = folder;
	}

	Json vectorOf(const std::string &name) const
	{
		return Json::parse(std::ifstream(root_ / name / "vector.json"));
	}

	Program programOf(const std::string &name) const
	{
		return Program::read(root_ / name /
				     vectorOf(name).at("program").get<std::string>());
	}

	/// Large tensors are stored as one period of a pattern.
	std::vector<Array> arrays(const std::string &name, const Json &entries) const
	{
		std::vector<Array> all;

		for (const Json &entry : entries) {
			const Array stored =
				readNpy(root_ / name / entry.at("file").get<std::string>()).array;
			const Shape &small = stored.shape;
			const Shape shape = shapeOf(entry);
			Array full{ shape, {} };

			for (size_t row = 0; row < shape.elements() / shape.w; row++) {
				const size_t plane = row / shape.h / shape.c % small.n * small.c +
						     row / shape.h % shape.c % small.c;
				const Half *from =
					&stored.values[(plane * small.h + row % shape.h % small.h) *
						       small.w];

				for (uint32_t w = 0; w < shape.w; w += small.w)
					full.values.insert(full.values.end(), from,
							   from + std::min(small.w, shape.w - w));
			}
			all.push_back(std::move(full));
		}
		return all;
	}

	static Shape shapeOf(const Json &entry)
	{
		const Json &sizes = entry.at("shape");

		return { sizes.at(0), sizes.at(1), sizes.at(2), sizes.at(3) };
	}

	void forEachWorkload(const std::function<void(const std::string &)> &visit) const
	{
		size_t count = 0;

		for (const fs::path &path : fs::recursive_directory_iterator(root_)) {
			if (path.filename() != "vector.json")
				continue;

			const std::string name = path.parent_path().lexically_relative(root_);
			SCOPED_TRACE(name);
			try {
				visit(name);
			} catch (const Error &error) {
				ADD_FAILURE() << error.what();
			}
			count++;
		}
		EXPECT_GT(count, 0U) << root_ << " holds no workloads";
		RecordProperty("workloads", static_cast<int>(count));
	}

	/// Layers as Apple's compiler encodes them: tasks alone, with no container.
	void forEachForm(const std::function<void(const Json &, std::vector<Task>)> &visit) const
	{
		if (!fs::exists(root_ / "words"))
			GTEST_SKIP() << "the corpus has no folder of words";
		for (const fs::path &path : fs::recursive_directory_iterator(root_ / "words")) {
			if (path.extension() != ".json")
				continue;

			SCOPED_TRACE(path.filename());
			const Json form = Json::parse(std::ifstream(path));
			Task task(form.at("target") == "h13" ? Generation::H13 : Generation::H14);
			std::vector<Task> tasks;

			for (const Json &texts : form.at("tasks")) {
				std::vector<uint32_t> words;

				for (const Json &text : texts)
					words.push_back(
						std::stoul(text.get<std::string>(), nullptr, 16));
				task.load(words);
				tasks.push_back(task);
			}
			visit(form, std::move(tasks));
		}
	}

	void expectRightAnswer(const std::string &name, const Program &program) const
	{
		const Json vector = vectorOf(name);
		const auto expected = arrays(name, vector.at("outputs"));
		const auto got =
			datapath::simulate(program, arrays(name, vector.at("inputs")), Values::Raw);

		ASSERT_EQ(got.size(), expected.size());
		for (size_t i = 0; i < got.size(); i++)
			EXPECT_EQ(reference::compare(got[i], expected[i],
						     { vector.at("atol"), vector.at("rtol") })
					  .value_or(""),
				  "");
	}

private:
	fs::path root_;
};

std::string listing(Generation generation, std::span<const uint32_t> words)
{
	std::string text;

	for (const DecodedWord &word : disassemble(generation, words).words)
		text += toString(word) + "\n";
	return text;
}

void expectSameTasks(const Chain &ours, const Chain &theirs)
{
	ASSERT_EQ(ours.taskCount(), theirs.taskCount());
	EXPECT_EQ(ours.bytes().size(), theirs.bytes().size());
	for (size_t task = 0; task < ours.taskCount(); task++) {
		EXPECT_EQ(ours.offset(task), theirs.offset(task));
		EXPECT_EQ(listing(ours.generation(), ours.words(task)),
			  listing(theirs.generation(), theirs.words(task)));
		EXPECT_TRUE(std::ranges::equal(ours.words(task), theirs.words(task)))
			<< "task " << task;
	}
}

TEST_F(Corpus, EveryWorkloadGivesItsExpectedOutput)
{
	forEachWorkload([&](const std::string &name) { expectRightAnswer(name, programOf(name)); });
}

TEST_F(Corpus, LoaderFindsEachTensorsTileAndShape)
{
	forEachWorkload([&](const std::string &name) {
		const Program program = programOf(name);
		const Json vector = vectorOf(name);

		EXPECT_EQ(program.taskCount(), vector.at("tasks"));
		for (const auto &[key, tiles] : { std::pair{ "inputs", program.inputs() },
						  std::pair{ "outputs", program.outputs() } }) {
			ASSERT_EQ(tiles.size(), vector.at(key).size());
			for (size_t i = 0; i < tiles.size(); i++) {
				EXPECT_EQ(tiles[i].index, vector.at(key).at(i).at("slot"));
				EXPECT_EQ(tiles[i].layout.shape, shapeOf(vector.at(key).at(i)));
			}
		}
	});
}

TEST_F(Corpus, NoTaskReachesPastItsBuffer)
{
	forEachWorkload([&](const std::string &name) {
		for (const Overreach &overreach : checkExtents(programOf(name)))
			ADD_FAILURE() << overreach.message;
		EXPECT_TRUE(judgeReach(programOf(name)).understood);
	});
}

ProgramParts withAmpleTiles(std::span<const Task> tasks)
{
	constexpr uint64_t ample = 256 << 20;
	ProgramParts parts(tasks[0].generation());

	for (const Task &task : tasks)
		parts.chain.append(task);
	for (unsigned tile = 3; tile < 16; tile++)
		parts.tiles.push_back({ tile, Role::Scratch, ample, {}, {} });
	parts.constantsSize = ample;
	return parts;
}

TEST_F(Corpus, NoWorkloadBreaksARule)
{
	forEachWorkload([&](const std::string &name) {
		const Program program = programOf(name);
		std::vector<uint64_t> sizes(datapath::h14Slots);

		sizes[1] = program.constantsSize();
		for (const Tile &tile : program.tiles())
			sizes[tile.index] = tile.size;
		for (const isa::Violation &found : isa::checkRules(Chain(program), sizes))
			ADD_FAILURE() << "task " << found.task << " " << toString(found);
	});
}

TEST_F(Corpus, NoFormBreaksARule)
{
	forEachForm([](const Json &, const std::vector<Task> &tasks) {
		isa::Rules rules;
		std::optional<uint32_t> last;

		for (const Task &task : tasks) {
			// Some are excerpts, and what the missing tasks did is not known.
			if (last && task.get(Field::TaskId) != *last + 1)
				rules = isa::Rules();
			last = task.get(Field::TaskId);
			for (const isa::Violation &found : rules.check(task))
				ADD_FAILURE() << "task " << *last << " " << toString(found);
		}
	});
}

class Zeros : public datapath::Memory
{
	bool read(datapath::Stream, uint64_t, std::span<std::byte> into) override
	{
		std::memset(into.data(), 0, into.size());
		return true;
	}

	bool write(uint64_t, std::span<const std::byte>) override { return true; }
};

/// The examples come without their constants, and zeros are no sparse stream.
TEST_F(Corpus, EveryFormOfHalvesExecutesUpToItsSparseWeights)
{
	forEachForm([](const Json &, const std::vector<Task> &tasks) {
		datapath::Engine engine(tasks[0].generation());
		Zeros memory;

		for (const Task &task : tasks) {
			engine.startJob();

			const std::string reason = engine.execute(task.encode(), {}, memory).reason;
			if (task.get(Field::TaskType) == 0 && task.get(Field::Sparse)) {
				EXPECT_NE(reason.find("their stated length"), std::string::npos)
					<< reason;
			} else if (task.get(Field::Src1Element) == 2) {
				EXPECT_EQ(reason, "");
			}
		}
	});
}

TEST_F(Corpus, EveryFormOfHalvesIsUnderstood)
{
	forEachForm([](const Json &, const std::vector<Task> &tasks) {
		const Reach reach = judgeReach(withAmpleTiles(tasks).assemble("form"));
		const bool halves = std::ranges::all_of(
			tasks, [](const Task &task) { return task.get(Field::Src1Element) == 2; });

		EXPECT_TRUE(reach.certain.empty());
		EXPECT_EQ(reach.understood, halves);
	});
}

/// On H13 the compiler gives a whole tensor's size as its depth stride, though it has no depth.
TEST_F(Corpus, NoFormReachesPastTheSizeThatTheCompilerStates)
{
	using enum Field;

	forEachForm([](const Json &form, const std::vector<Task> &tasks) {
		if (form.at("target") != "h13")
			return;
		for (const Task &task : tasks) {
			for (const auto &[port, offset, depth] :
			     { std::tuple{ Port::Source1, Src1Offset, Src1Depth },
			       std::tuple{ Port::Source2, Src2Offset, Src2Depth },
			       std::tuple{ Port::Destination, DstOffset, DstDepth } }) {
				// The stride is free in a view of one channel.
				if (!task.tile(port) || task.get(Cin) == 1)
					continue;

				ProgramParts parts = withAmpleTiles({ &task, 1 });
				parts.chain.rebind(0, port, 16);
				parts.tiles.push_back({ 16,
							Role::Scratch,
							task.get(offset) + task.get(depth),
							{},
							{} });
				for (const Overreach &found : checkExtents(parts.assemble("form")))
					ADD_FAILURE() << task.get(TaskId) << ": " << found.message;
			}
		}
	});
}

TEST_F(Corpus, EveryBitThatTheCompilerSetsHasAName)
{
	forEachWorkload([&](const std::string &name) {
		if (vectorOf(name).at("program_origin") == "handwritten")
			return;

		const Chain chain(programOf(name));

		for (size_t task = 0; task < chain.taskCount(); task++)
			for (const DecodedWord &word :
			     disassemble(chain.generation(), chain.words(task)).words)
				EXPECT_EQ(toString(word).find("unknown"), std::string::npos)
					<< toString(word);
	});
}

TEST_F(Corpus, RewrittenProgramsAreUnchanged)
{
	forEachWorkload([&](const std::string &name) {
		const Program program = programOf(name);
		const Program again = Program::parse(encodeHwx(program));

		EXPECT_EQ(again.inputs(), program.inputs());
		EXPECT_EQ(again.outputs(), program.outputs());
		EXPECT_EQ(again.tasks(), program.tasks());
		EXPECT_EQ(ProgramParts(again).constants, ProgramParts(program).constants);
	});
}

TEST_F(Corpus, ConvertedProgramsHaveOutputsFirstAndTheSameAnswer)
{
	forEachWorkload([&](const std::string &name) {
		const Program program = programOf(name);

		if (program.generation() != Generation::H13 || program.format() != Format::Hwx)
			return;

		const Program converted = Program::parse(encodeAnec(program));
		EXPECT_EQ(converted.outputs().at(0).index, 4U);
		expectRightAnswer(name, converted);
	});
}

TEST_F(Corpus, BuilderWritesTheSameTaskWords)
{
	using enum Generation;
	const std::vector<std::tuple<Generation, std::string, std::string>> matches{
		{ H13, "add", "hwx/sum" },
		{ H13, "mul", "hwx/mul_macos12" },
		{ H13, "max", "hwrun/table_max" },
		{ H13, "min", "hwrun/table_min" },
		{ H13, "sumsquare", "hwrun/table_sumsquare" },
		{ H13, "relu", "hwx/relu" },
		{ H13, "sigmoid", "hwx/sigmoid" },
		{ H13, "conv", "hwx/conv" },
		{ H13, "matmul", "hwx/gemm" },
		{ H13, "concat", "hwx/concat" },
		{ H14, "add", "h14/add_c512" },
		{ H14, "mul", "h14/mul_c512" },
		{ H14, "relu", "h14/relu_c512" },
		{ H14, "sigmoid", "h14/sigmoid_c512" },
		{ H14, "conv", "h14/conv3x3_64x8x8" },
		{ H14, "matmul", "h14/matmul_64x256x256" },
	};

	for (const auto &[generation, ours, theirs] : matches) {
		SCOPED_TRACE(theirs);
		expectSameTasks(Chain(reference::make(generation, ours).program),
				Chain(programOf(theirs)));
	}
	expectSameTasks(Chain(reference::addScalar(H13, 0.5).program),
			Chain(programOf("kernels/add_scalar")));
	expectSameTasks(Chain(reference::addScalar(H14, 0.5).program),
			Chain(programOf("h14/add_scalar_c512")));
}

TEST_F(Corpus, OtherH14OperationsDifferFromTheSumOnlyInPeOp)
{
	for (const char *name : { "max", "min", "sumsquare" })
		expectSameTasks(Chain(reference::make(Generation::H14, name).program)
					.patch(0, Field::PeOp, 0),
				Chain(programOf("h14/add_c512")));
}

} // namespace
} // namespace ane
