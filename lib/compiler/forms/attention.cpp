// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Softmax, alone and between the two products of attention. The scores never leave the L2.
#include "../tables.h"
#include "woven.h"

#include <numbers>

namespace ane::compiler
{

namespace forms
{

namespace
{

constexpr uint32_t tileQueries = Woven::roundRows;
constexpr uint32_t widestHead = 256;
/// Apple's tile has heads of this width. None is known with narrower ones.
constexpr uint32_t seenHead = 64;

/// Where a softmax works.
struct SoftmaxAreas {
	Operand scores;
	Operand statistics;
	Area exponentials;
	/// The end of what is live after the maximum, and after the later tasks.
	uint32_t liveFirst;
	uint32_t live;
};

/// The five tasks. The first has still to be ordered, and the last to get its result.
std::array<Description, 5> softmaxTasks(const Target &target, const Shape &shape,
					const SoftmaxAreas &areas, Half gain)
{
	const Operand exponentials = inL2(areas.exponentials);
	Operand repeated = areas.statistics;
	Description maximum = reductionTask(shape, KindUnaryReduce, true);
	Description subtract = planarTask(shape, KindBinary);
	Description power = bypassTask(shape);
	Description sum = reductionTask(shape, KindUnaryReduce, false);
	Description divide = planarTask(shape, KindBinary, OpMultiply);

	repeated.repeated = BroadcastW;
	maximum.source = areas.scores;
	maximum.result = areas.statistics;

	subtract.source = inL2(kept(areas.scores.area.offset, shape.c, areas.scores.area.channel));
	subtract.second = repeated;
	subtract.result = exponentials;
	subtract.planar().negateSecond = true;
	subtract.planar().scale = Half::from(std::numbers::log2e);
	subtract.planar().afterReduction = true;
	// The next task follows this one a work unit at a time.
	subtract.planar().patchWidth = lg(workUnitPixels);
	waitFor(subtract, { planarResult, nothing });

	power.source = power.result = exponentials;
	lookUp(target, power, exp2Table());
	waitFor(power, { nothing, nothing, Follows::Planar });

	sum.source = exponentials;
	sum.result = areas.statistics;
	sum.planar().finisher = FinishReciprocal;
	waitFor(sum, { planarResult, nothing, Follows::Neural });

	divide.source = repeated;
	divide.second = exponentials;
	divide.planar().scale = gain;
	divide.planar().afterReduction = true;
	waitFor(divide, { nothing, nothing, Follows::Planar });

	std::array tasks{ maximum, subtract, power, sum, divide };
	for (Description &task : tasks) {
		task.opens = task.closes = false;
		task.live = areas.live;
	}
	tasks.front().live = areas.liveFirst;
	tasks.back().closes = true;
	return tasks;
}

/// A tile's L2, in rising order.
struct TileAreas {
	TileAreas(uint32_t queries, const Shape &k)
		: statistics(kept(0, queries, bank)),
		  scores(kept(endOf(statistics), queries, line(k.c))),
		  keys(kept(endOf(scores), k.w, turned(k.c)))
	{
	}

	Area statistics;
	Area scores;
	Area keys;
};

/// The rows that each product takes, highest first.
std::vector<Range> roundsOf(const Target &target, uint32_t queries)
{
	std::vector<Range> rounds = cut(queries, target.facts.wholeRounds ? queries : tileQueries);

	std::ranges::reverse(rounds);
	return rounds;
}

void appendTile(const Target &target, const step::Attention &step, const Block &q, const Block &k,
		const Block &v, const Block &y)
{
	const Facts &facts = target.facts;
	const Shape scores{ 1, q.shape.c, 1, k.shape.c };
	const TileAreas areas(scores.c, k.shape);
	const std::vector<Range> rounds = roundsOf(target, scores.c);
	const Woven queries(target, q.shape);
	const Woven probabilities(target, scores);
	std::vector<Description> tasks;

	tasks.reserve(7 + 2 * rounds.size());
	tasks.push_back(queries.weave(q, facts.planarWeavesQueries));

	Description &turn =
		tasks.emplace_back(turningTask(target, k, endOf(areas.keys), areas.keys));
	turn.neural().fullPower = true;
	turn.liveFrom = areas.keys.offset;
	turn.live = endOf(areas.keys);
	turn.closes = false;
	// With few keys and wide heads, areas overlap that are apart in Apple's tile.
	const bool keysOverlap =
		facts.planarWeavesQueries && 2 * scores.c * pe(q.shape.w) > areas.keys.offset;
	const WaitFor keysWaitFor = keysOverlap ? planarSource | planarResult : nothing;
	waitFor(turn, { facts.staging | keysWaitFor, facts.staging | keysWaitFor });

	Order order = facts.scores;
	for (const Range round : rounds) {
		Description &product =
			tasks.emplace_back(queries.multiply({ 0, 1 }, round, scores.w, true));

		product.source = inL2(areas.keys);
		product.result = inL2(areas.scores);
		product.result.area.offset += round.first * areas.scores.channel;
		product.neural().scale = step.scale;
		product.live = endOf(areas.keys);
		product.opens = product.closes = false;
		waitFor(product, std::exchange(order, { nothing, nothing }));
	}

	auto softmax = softmaxTasks(target, scores,
				    { inL2(areas.scores), inL2(areas.statistics), areas.scores,
				      endOf(areas.keys), endOf(areas.scores) },
				    step.gain);
	waitFor(softmax.front(), facts.maximum);
	softmax[2].neural().fullPower = true;
	softmax.back().result = probabilities.result(ring(endOf(areas.scores)));
	std::ranges::move(softmax, std::back_inserter(tasks));

	const Area values = staged(0, v.shape.c, line(v.shape.w));
	const bool ringsOverlap = endOf(values) + scores.c * ne(v.shape.w) > endOf(areas.scores);
	for (const Range round : rounds) {
		Description &product = tasks.emplace_back(
			probabilities.multiply({ 0, 1 }, round, v.shape.w, true));

		product.source = inMemory(v, values);
		product.source.stays = facts.valuesStay;
		product.result = inMemory(channels(y, round), ring(endOf(values)));
		product.neural().scale = Half::from(1 / step.gain.toFloat());
		waitFor(product, { facts.staging | planarSource,
				   facts.staging | (ringsOverlap ? planarResult : nothing) });
	}
	shareSource(std::span(tasks).last(rounds.size()));

	const bool seen = std::min(q.shape.w, v.shape.w) >= seenHead &&
			  q.shape.w <= workUnitPixels && !keysOverlap && !ringsOverlap;
	target.emit("attention tile", seen ? Evidence::Apple : Evidence::Inferred,
		    std::move(tasks));
}

} // namespace

void append(const Target &target, const step::Attention &step)
{
	if (!fits(step))
		fail(EINVAL, "no form attends from {} to {}", toString(step.q.shape),
		     toString(step.k.shape));

	const uint32_t queries = step.q.shape.h;
	for (const Blocks &head : matricesOf({ step.q, step.k, step.v, step.y }))
		for (const Range tile :
		     cutOverlapping(queries, target.asApple ? queries : tileQueries))
			appendTile(target, step, channels(head[0], tile), head[1], head[2],
				   channels(head[3], tile));
}

void append(const Target &target, const step::Softmax &step)
{
	const uint32_t width = step.x.shape.w;
	const uint32_t most = greatest(mostReducedChannels, [&](uint32_t count) {
		return width <= widestRow && line(count) + 2 * count * line(width) <= l2Bytes;
	});
	// Apple's compiler takes other work units for shorter rows.
	const Evidence evidence = width > workUnitPixels / 2 ? Evidence::Apple : Evidence::Inferred;

	for (const Blocks &blocks : rowsOf({ step.x, step.y })) {
		for (const Range some : cutEvenly(blocks[0].shape.c, most)) {
			const Block x = channels(blocks[0], some);
			const Area statistics = kept(0, 1, line(some.count));
			const Area exponentials = kept(endOf(statistics), some.count, line(width));
			const Area source = staged(endOf(exponentials), some.count, line(width));
			auto tasks = softmaxTasks(target, x.shape,
						  { { transferOf(x), source, {}, true },
						    { .area = statistics, .turned = true },
						    exponentials,
						    endOf(source),
						    endOf(exponentials) },
						  step.gain);

			tasks.front().opens = true;
			tasks.back().result =
				inMemory(channels(blocks[1], some), ring(source.offset));
			tasks.back().live = 0;
			target.emit("softmax", evidence, { tasks.begin(), tasks.end() });
		}
	}
}

} // namespace forms

bool fits(const step::Attention &step)
{
	using namespace forms;
	const uint32_t keys = step.k.shape.h;
	const uint32_t head = step.k.shape.w;

	if (std::min(step.q.shape.h, keys) < tileQueries || keys > mostProductTerms ||
	    head > widestHead || step.v.shape.w > workUnitPixels)
		return false;

	const TileAreas areas(tileQueries, { 1, keys, 1, head });
	return endOf(areas.keys) + keys * ne(head) <= l2Bytes;
}

} // namespace ane::compiler
