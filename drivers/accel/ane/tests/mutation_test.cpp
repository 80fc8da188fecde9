// SPDX-License-Identifier: GPL-2.0-only OR MIT
// No M2 task that the driver accepts from a plain user leaves its tiles in the datapath.
#include "forms.h"
#include "watched_engine.h"

#include "records.h"

#include <gtest/gtest.h>

#include <fmt/ranges.h>

#include <limits>
#include <random>

namespace
{

using namespace ane;
using enum Field;
using Words = std::vector<uint32_t>;

constexpr double noLimit = std::numeric_limits<double>::infinity();

/// The standard fixes what the generator gives, so every machine makes the same tasks.
class Mutator
{
public:
	explicit Mutator(uint32_t seed) : random_(seed) {}

	uint32_t below(size_t limit) { return random_() % limit; }

	/// Never quite the task's own words.
	Words mutate(const Task &original)
	{
		const Words before = original.encode();

		for (;;) {
			Task task = original;

			for (unsigned i = below(3); i; i--)
				below(2) ? reshape(task) : changeField(task);

			Words words = task.encode();
			if (!below(3))
				below(4) ? changeWords(words) : omitRegister(words);
			if (words != before)
				return words;
		}
	}

private:
	uint32_t near(uint32_t value)
	{
		switch (below(8)) {
		case 0:
			return value ^ 1U << below(32);
		case 1:
			return below(2) ? 0 : -lineSize * below(3) - below(2);
		case 2:
			return value * 2;
		case 3:
			return value + lineSize * (below(9) - 4);
		case 4:
			return lineSize * below(64);
		case 5:
			return below(20);
		default:
			return value + below(5) - 2;
		}
	}

	void changeField(Task &task)
	{
		const auto field = static_cast<Field>(below(placesOf(h14).size()));
		const Place &place = placeOf(h14, field);

		if (place.lanes) {
			const unsigned lane = below(place.lanes);

			task.set(field, near(task.get(field, lane)) & place.mask, lane);
		}
	}

	/// Changes that often leave a task that runs, and that touches other bytes.
	void reshape(Task &task)
	{
		static const std::vector<std::vector<Field>> choices{
			{ Win, Wout },
			{ Hin, Hout, TileHeight },
			{ Cin, Cout },
			{ Groups },
			{ Src1Offset },
			{ Src1Row },
			{ Src1Plane },
			{ Src1Group },
			{ Src2Offset },
			{ Src2Row },
			{ Src2Plane },
			{ Src2Group },
			{ DstOffset },
			{ DstRow },
			{ DstPlane },
			{ DstGroup },
			{ CoeffOffset },
			{ CoeffBase },
			{ CoeffGroup },
			{ CoeffRound },
			{ TableOffset, TableAlias },
			{ Transpose },
			{ TaskType },
			{ Win },
			{ Hout },
		};
		const std::vector<Field> &fields = choices[below(choices.size())];
		const uint32_t value = near(task.get(fields[0]));

		for (const Field field : fields)
			task.set(field, value & placeOf(h14, field).mask);
	}

	/// Gives each register a record of its own, but for one that the task then inherits.
	void omitRegister(Words &words)
	{
		std::vector<Words> kept;

		records::forEachWrite(h14, words, [&](const records::Write &write) {
			const std::span record =
				std::span(words).subspan(write.head, 1 + write.count);

			if (write.slot)
				kept.emplace_back(record.begin(), record.end());
			for (uint32_t i = 0; !write.slot && i < write.count; i++)
				kept.push_back({ write.address / 4 + i, words[write.first + i] });
		});
		kept.erase(kept.begin() + below(kept.size()));
		words.resize(records::headerWords(h14, words));
		for (const Words &record : kept)
			words.insert(words.end(), record.begin(), record.end());
	}

	void changeWords(Words &words)
	{
		std::vector<size_t> heads;

		records::forEachWrite(h14, words, [&](const records::Write &write) {
			heads.push_back(write.head);
		});
		heads.erase(std::unique(heads.begin(), heads.end()), heads.end());
		heads.push_back(words.size());

		const size_t record = below(heads.size() - 1);
		const auto head = words.begin() + static_cast<ptrdiff_t>(heads[record]);
		const auto next = words.begin() + static_cast<ptrdiff_t>(heads[record + 1]);
		const Block &block = h14Blocks[below(blockCount)];
		const uint32_t anyRegister = block.address / 4 + below(block.count + 1);
		const uint32_t anyTile = records::h14Addressed | below(8) << records::h14SlotShift;

		switch (below(6)) {
		case 0:
			words.erase(head, next);
			break;
		case 1:
			*head ^= 1U << below(32);
			break;
		case 2:
			words.insert(next, { anyRegister | (below(4) ? 0 : anyTile), near(0) });
			break;
		case 3:
			words.insert(words.end(), { (*head & records::h14RegisterMask) + below(2),
						    near(head[1]) });
			break;
		case 4:
			*head &= ~(records::h14Addressed | records::h14SixBits
								   << records::h14SlotShift);
			break;
		default:
			words[below(words.size())] ^= 1U << below(32);
		}
	}

	std::mt19937 random_;
};

/// As PROGRAM_CREATE decides for a plain user, whose tiles leave room for a task to grow.
bool accepts(const Verdict &verdict)
{
	constexpr uint64_t tileSize = 0x10000;
	constexpr uint32_t declared = 1 << forms::constants | 1 << forms::scratch |
				      1 << forms::input | 1 << forms::output |
				      1 << forms::secondInput;

	return verdict.fault.empty() && verdict.unbounded.empty() && !(verdict.used & ~declared) &&
	       std::ranges::max(verdict.reach) <= tileSize;
}

TEST(Mutations, NoAcceptedTaskLeavesItsTiles)
{
	constexpr unsigned rounds = 100'000;
	Mutator mutator(1);
	WatchedEngine engine(noLimit);
	unsigned accepted = 0;
	unsigned chains = 0;
	unsigned finished = 0;
	uint64_t accesses = 0;

	for (unsigned round = 0; round < rounds; round++) {
		std::vector<Task> tasks;
		std::vector<Words> encoded;

		do {
			const forms::Form &form = forms::all()[mutator.below(forms::all().size())];

			tasks.insert(tasks.end(), form.tasks.begin(), form.tasks.end());
		} while (!mutator.below(4) && tasks.size() < 6);

		const size_t victim = mutator.below(tasks.size());
		encoded.reserve(tasks.size());
		for (const Task &task : tasks)
			encoded.push_back(encoded.size() == victim ? mutator.mutate(task)
								   : task.encode());

		RawChain chain = forms::join(encoded);
		const Verdict verdict = check(chain);
		if (!accepts(verdict))
			continue;

		if (!mutator.below(4))
			engine.soil(0x1000'0041U << mutator.below(4));
		const WatchedEngine::Report report = engine.run(chain, verdict);
		ASSERT_EQ(report.trespass, "") << fmt::format(
			"round {}, task {}: {:x}", round, victim, fmt::join(encoded[victim], " "));
		accepted++;
		chains += tasks.size() > 1;
		finished += report.finished == tasks.size();
		accesses += report.accesses;
	}

	fmt::print("{} mutated tasks: {} accepted ({} in chains), {} ran to the end, {} accesses\n",
		   rounds, accepted, chains, finished, accesses);
	EXPECT_GT(finished, rounds / 10);
	EXPECT_GT(chains, rounds / 20);
	EXPECT_LT(accepted, rounds * 3 / 4);
}

TEST(Mutations, WatcherSeesABoundThatIsOneByteShort)
{
	for (const char *name : { "add", "table", "3x3" }) {
		RawChain chain = forms::named(name).chain();
		const Verdict verdict = check(chain);

		EXPECT_EQ(WatchedEngine(noLimit).run(chain, verdict).trespass, "");
		for (unsigned tile = 0; tile < verdict.reach.size(); tile++) {
			Verdict broken = verdict;

			if (!broken.reach[tile]--)
				continue;
			EXPECT_NE(WatchedEngine(noLimit).run(chain, broken).trespass, "")
				<< name << ", tile " << tile;
		}
	}
}

} // namespace
