// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "operations.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ane::compiler
{

namespace
{

/// With no more rows than this, a linear layer works on columns and is not padded to a work unit.
constexpr int64_t fewRows = 8;
/// The most inputs that a convolution over columns is sure to take.
constexpr int64_t mostColumnInputs = 8192;

Value swapLastTwo(Planner &planner, const Value &x)
{
	Dims order(x->rank());

	std::iota(order.begin(), order.end(), 0);
	std::swap(order[x->rank() - 2], order[x->rank() - 1]);
	return planner.transpose(x, order);
}

/// Adds up part(start, count) over runs of at most @p most terms, each beginning a line.
Value sumOfParts(Planner &planner, int64_t terms, int64_t most,
		 const std::function<Value(int64_t, int64_t)> &part)
{
	const auto each =
		static_cast<int64_t>(roundUp(divideUp(terms, divideUp(terms, most)), halvesInLine));
	Value sum = part(0, std::min(each, terms));

	for (int64_t start = each; start < terms; start += each)
		sum = binary(planner, sum, part(start, std::min(each, terms - start)),
			     layer::Operation::Add);
	return sum;
}

/// @p x is a matrix with a row for each token.
Value linearOnRows(Planner &planner, const Value &x, const Weights &weights, Columns columns,
		   bool biased, const Activation &activation)
{
	const int64_t tokens = x->dims[0];
	const int64_t rows = std::max<int64_t>(tokens, leastTurnedRows);
	const auto outputs = static_cast<int64_t>(roundUp(weights.rows, linearOutputUnit));
	const View from = tokens < rows ? planner.pad(x, { 0, 0 }, { rows, x->dims[1] }, 1, 0)
					: planner.arrange(x, 1);
	const View to = planner.fresh({ rows, outputs }, 1);
	Scaled how = scaled(weights, planner.scales.at(&weights), std::move(columns), outputs,
			    biased, activation);

	planner.add(step::Linear{ matrixOf(from, 0, 1), matrixOf(to, 0, 1), std::move(how.kernel),
				  how.finish });
	return valueOf(to.part(0, 0, tokens).part(1, 0, weights.rows));
}

/// @p x is inputs x tokens x more tokens.
Value linearOnColumns(Planner &planner, const Value &x, const Weights &weights, Columns columns,
		      bool biased, const Activation &activation)
{
	const Dims dims{ weights.rows, x->dims[1], x->dims[2] };
	const View from = planner.arrange(x, 2);
	const View to = planner.fresh(dims, 2);
	const auto asImage = [](View view) {
		view.axes.emplace(view.axes.begin());
		return imagesOf(view);
	};
	Scaled how = scaled(weights, planner.scales.at(&weights), std::move(columns), weights.rows,
			    biased, activation);

	planner.add(step::Convolve{ .x = asImage(from),
				    .y = asImage(to),
				    .kernel = std::move(how.kernel),
				    .finish = how.finish });
	return valueOf(to);
}

/// What it would cost to give a tensor this row.
int64_t costOfRow(const Value &x, Axis row)
{
	return x->free() || x->hasRow(row) ? 0 : elementsOf(x->dims);
}

/// The shape of @p sources' repeated axes, and then @p rows and @p columns.
Dims batchedDims(std::span<const Value> sources, int64_t rows, int64_t columns)
{
	Dims dims = sources[0]->dims;

	for (const Value &source : sources)
		std::ranges::transform(dims, source->dims, dims.begin(),
				       [](int64_t a, int64_t b) { return std::max(a, b); });
	dims[dims.size() - 2] = rows;
	dims.back() = columns;
	return dims;
}

/// Calls @p use with batches of the matrices in the last two axes.
void forMatrices(std::span<const View> views,
		 const std::function<void(std::span<const Block>)> &use)
{
	const Axis last = views[0].rank() - 1;
	const std::array inner{ last - 1, last };
	std::vector<Block> blocks;

	for (const View &view : views)
		blocks.push_back(matrixOf(view, last - 1, last));
	forEachBlocks(loopsOver(views, inner, 1), 2, blocks, use);
}

} // namespace

Value linear(Planner &planner, const Value &x, const Weights &weights, const Activation &activation,
	     const Columns &columns)
{
	const Axis last = x->rank() - 1;
	const int64_t terms = x->dims.back();
	const int64_t tokens = elementsOf(x->dims) / terms;
	// Padding a few outputs to a whole unit would cost more than turning the tokens does.
	const Axis longest = longestAxis(x->dims, [&](Axis axis) { return axis != last; });
	const bool fewOutputs =
		weights.rows <= fewRows && longest != noRow && x->dims[longest] >= leastTurnedRows;
	const Axis lying = x->free() || x->hasRow(last) ? last : planner.anyRow(x);
	const Axis present = lying == last && fewOutputs ? longest : lying;
	const bool onRows = present == last && tokens > fewRows;
	const int64_t most = onRows ? mostLinearInputs : mostColumnInputs;
	// Tokens that already make a row stay one, after all the others.
	const bool keepsRow = present != last && present != noRow;
	const int64_t width = keepsRow ? x->dims[present] : present == noRow ? 1 : tokens;
	Dims order(x->rank());

	std::iota(order.begin(), order.end(), 0);
	if (keepsRow)
		std::rotate(order.begin() + present, order.begin() + present + 1, order.end() - 1);

	const Value ordered = keepsRow ? planner.transpose(x, order) : x;
	const Value source = onRows ? planner.reshape(x, { tokens, terms })
				    : planner.transpose(planner.reshape(ordered, { tokens / width,
										   width, terms }),
							{ 2, 0, 1 });
	Value y = sumOfParts(planner, terms, most, [&](int64_t start, int64_t count) {
		const bool whole = count == terms;
		Columns part = columns;

		if (!whole && columns.empty()) {
			part.resize(count);
			std::iota(part.begin(), part.end(), start);
		} else if (!whole) {
			part.assign(columns.begin() + start, columns.begin() + start + count);
		}
		if (!whole)
			planner.arrange(source, onRows ? 1 : 2);
		return (onRows ? linearOnRows : linearOnColumns)(
			planner, planner.slice(source, onRows, start, count), weights,
			std::move(part), start == 0, whole ? activation : Activation{});
	});

	if (terms > most)
		y = activate(planner, y, activation);
	if (!onRows)
		y = planner.transpose(y, { 1, 2, 0 });

	Dims dims = ordered->dims;
	Dims back(order.size());
	dims.back() = weights.rows;
	for (size_t i = 0; i < order.size(); i++)
		back[order[i]] = static_cast<int64_t>(i);
	return planner.transpose(planner.reshape(y, dims), back);
}

Value product(Planner &planner, const Value &a, const Value &b, float scale)
{
	const Axis last = a->rank() - 1;
	const int64_t terms = a->dims.back();

	// The transposed product may find its sources lying as it needs them. But it would make a
	// few rows into a few columns, and many rows of those take far longer than a transposition.
	const bool flat = a->dims[last - 1] <= fewRows && b->dims[last] >= leastTurnedRows;
	if (!flat && costOfRow(a, last) + costOfRow(b, last) >
			     costOfRow(a, last - 1) + costOfRow(b, last - 1))
		return swapLastTwo(planner, product(planner, swapLastTwo(planner, b),
						    swapLastTwo(planner, a), scale));

	const View left = planner.arrange(a, last);
	const View right = planner.arrange(b, last);
	const Dims dims = batchedDims(std::array{ a, b }, a->dims[last - 1], b->dims[last]);
	const float early = isNormalHalf(scale) ? scale : 1;
	const Value sum =
		sumOfParts(planner, terms, mostProductTerms, [&](int64_t start, int64_t count) {
			const std::array views{ left.part(last, start, count),
						right.part(last - 1, start, count),
						planner.fresh(dims, last) };

			forMatrices(views, [&](std::span<const Block> at) {
				planner.add(
					step::Product{ at[0], at[1], at[2], Half::from(early) });
			});
			return valueOf(views[2]);
		});

	return multiply(planner, sum, scale / early);
}

float gainFor(int64_t outcomes)
{
	// With the greatest, the values that they weigh must stay below 128.
	return static_cast<float>(
		std::clamp<uint64_t>(std::bit_ceil<uint64_t>(outcomes) / 8, 1, 256));
}

Value attention(Planner &planner, std::span<const Value> sources, float scale)
{
	const Axis last = sources[0]->rank() - 1;
	const Value &q = sources[0];
	const Value &k = sources[1];
	const Value &v = sources[2];
	const float gain = gainFor(k->dims[last - 1]);
	const Dims dims = batchedDims(sources.first(3), q->dims[last - 1], v->dims[last]);
	const auto shapeOf = [&](const Dims &of) {
		return matrixOf(View::of(0, 0, of, paddedStrides(of, last).first), last - 1, last);
	};
	step::Attention tile{ shapeOf(q->dims), shapeOf(k->dims),  shapeOf(v->dims),
			      shapeOf(dims),    Half::from(scale), Half::from(gain) };

	if (sources.size() > 3 || !isNormalHalf(scale) || !fits(tile)) {
		Value scores = product(planner, q, swapLastTwo(planner, k), scale);

		if (sources.size() > 3)
			scores = binary(planner, scores, sources[3], layer::Operation::Add);
		return product(planner, softmax(planner, scores, gain), v, 1 / gain);
	}

	std::vector views{ planner.arrange(q, last), planner.arrange(k, last),
			   planner.arrange(v, last) };
	Dims order(dims.size());

	// Heads that were cut from one row of q come out side by side again.
	std::iota(order.begin(), order.end(), 0);
	std::ranges::stable_sort(order, std::greater{},
				 [&](int64_t axis) { return views[0].stride(axis); });
	views.push_back(planner.fresh(dims, last, order));
	forMatrices(views, [&](std::span<const Block> at) {
		planner.add(step::Attention{ at[0], at[1], at[2], at[3], tile.scale, tile.gain });
	});
	return valueOf(views.back());
}

} // namespace ane::compiler
