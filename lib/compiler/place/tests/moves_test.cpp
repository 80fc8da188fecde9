// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "model_parts.h"
#include "sketch.h"

#include <algorithm>
#include <numeric>

namespace ane::compiler
{

namespace
{

Dims indexOf(int64_t flat, const Dims &dims)
{
	Dims index(dims.size());

	for (size_t i = dims.size(); i--; flat /= dims[i])
		index[i] = flat % dims[i];
	return index;
}

int64_t flatOf(const Dims &index, const Dims &dims)
{
	int64_t flat = 0;

	for (size_t i = 0; i < dims.size(); i++)
		flat = flat * dims[i] + index[i];
	return flat;
}

/// Random changes of shape, made to layers and to plain values side by side.
class Shuffler
{
public:
	explicit Shuffler(unsigned seed) : random_(seed), sketch(randomDims())
	{
		// Distinct halves, from the tiniest to some that an accumulator could not hold.
		for (int64_t i = 0; i < elementsOf(sketch.dims()); i++)
			input.push_back(
				Half{ static_cast<uint16_t>(1 + i * 7919 % 0x7bff) }.toFloat());
		values = input;
	}

	void change()
	{
		const Dims from = sketch.dims();
		const int64_t choice = below(6);

		if (choice == 0)
			sketch.pin();
		else if (choice == 1)
			transpose(from);
		else if (choice == 2)
			slice(from);
		else if (choice == 3 && values.size() < 5000)
			join(from);
		else
			reshape();
	}

private:
	int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

	Dims randomDims()
	{
		constexpr std::array sizes{ 1, 2, 3, 4, 5, 6, 14, 32, 33, 64, 130 };
		Dims dims(1 + below(4));

		do {
			for (int64_t &size : dims)
				size = sizes.at(below(sizes.size()));
		} while (elementsOf(dims) > 10000);
		return dims;
	}

	void gather(const Dims &to, const std::function<float(const Dims &)> &valueAt)
	{
		Floats next;

		for (int64_t i = 0; i < elementsOf(to); i++)
			next.push_back(valueAt(indexOf(i, to)));
		values = next;
	}

	void reshape()
	{
		Dims dims(1 + below(5), 1);
		int64_t left = std::ssize(values);

		for (int64_t prime = 2; left > 1; prime++)
			for (; left % prime == 0; left /= prime)
				dims[below(std::ssize(dims))] *= prime;
		sketch.add(layer::Reshape{}, dims);
	}

	void transpose(const Dims &from)
	{
		Dims order(from.size());
		Dims to;

		std::iota(order.begin(), order.end(), 0);
		std::shuffle(order.begin(), order.end(), random_);
		for (const int64_t axis : order)
			to.push_back(from[axis]);
		gather(to, [&](const Dims &index) {
			Dims source(index.size());

			for (size_t i = 0; i < index.size(); i++)
				source[order[i]] = index[i];
			return values[flatOf(source, from)];
		});
		sketch.add(layer::Transpose{ order }, to);
	}

	void slice(const Dims &from)
	{
		layer::Slice how{ Dims(from.size(), 0), Dims(from.size(), 1) };
		const int64_t axis = below(std::ssize(from));
		Dims to = from;

		how.starts[axis] = from[axis] > 32 && below(2) ? 32 : below((from[axis] + 1) / 2);
		how.steps[axis] = below(2) ? 1 : 1 + below(3);
		to[axis] = (from[axis] - how.starts[axis] - 1) / how.steps[axis] + 1;
		gather(to, [&](Dims index) {
			index[axis] = how.starts[axis] + index[axis] * how.steps[axis];
			return values[flatOf(index, from)];
		});
		sketch.add(how, to);
	}

	/// The tensor, a constant, and the tensor again.
	void join(const Dims &from)
	{
		const int64_t axis = below(std::ssize(from));
		const TensorId both = sketch.last;
		Dims middle = from;
		Dims to = from;

		middle[axis] = 1;
		to[axis] = 2 * from[axis] + 1;

		Floats filling(elementsOf(middle));
		for (size_t i = 0; i < filling.size(); i++)
			filling[i] = static_cast<float>(i % 1000);
		gather(to, [&](Dims index) {
			const int64_t at = index[axis];

			index[axis] = at % (from[axis] + 1) % from[axis];
			return at == from[axis] ? filling[flatOf(index, middle)]
						: values[flatOf(index, from)];
		});
		sketch.add(layer::Concat{ axis }, to,
			   { both, sketch.constant(middle, filling), both });
	}

	std::mt19937 random_;

public:
	Sketch sketch;
	Floats input;
	Floats values;
};

TEST(Moves, AnyChangesOfShapeKeepEveryBit)
{
	for (unsigned seed = 0; seed < 120; seed++) {
		Shuffler shuffler(seed);
		const std::set<std::string> plain =
			seed % 5 ? std::set<std::string>{} : std::set<std::string>{ "x", "y" };

		for (unsigned i = 0; i < 2 + seed % 7; i++)
			shuffler.change();
		ASSERT_TRUE(run(shuffler.sketch.build(bothGenerations.at(seed % 2), plain),
				shuffler.input) == shuffler.values)
			<< "seed " << seed << '\n'
			<< toString(shuffler.sketch.layers);
	}
}

TEST(Moves, SplittingAndJoiningChannelsCostsNoTask)
{
	Sketch sketch({ 1, 8, 5, 7 });
	const TensorId whole = sketch.pin();
	const TensorId low =
		sketch.add(layer::Slice{ { 0, 0, 0, 0 }, { 1, 1, 1, 1 } }, { 1, 3, 5, 7 });
	const TensorId high = sketch.add(layer::Slice{ { 0, 3, 0, 0 }, { 1, 1, 1, 1 } },
					 { 1, 5, 5, 7 }, { whole });
	const TensorId more = sketch.pin();

	sketch.add(layer::Concat{ 1 }, { 1, 13, 5, 7 }, { low, high, more });
	sketch.pin();
	EXPECT_EQ(sketch.build(Generation::H13).work().tasks, 3U);
}

TEST(Moves, TheHostChangesLayoutsAtTheEdges)
{
	Sketch sketch({ 6, 35 });

	sketch.add(layer::Reshape{}, { 6, 5, 7 });
	sketch.add(layer::Transpose{ { 2, 0, 1 } }, { 7, 6, 5 });
	sketch.pin();
	sketch.add(layer::Transpose{ { 2, 1, 0 } }, { 5, 6, 7 });
	sketch.add(layer::Reshape{}, { 21, 10 });
	EXPECT_EQ(sketch.build(Generation::H14).work().tasks, 1U);
}

TEST(Moves, PlainTensorsLieAlikeWhateverTheLayersWant)
{
	Sketch sketch({ 40, 40 });

	sketch.add(layer::Transpose{ { 1, 0 } }, { 40, 40 });
	sketch.pin();

	const Model model = sketch.build(Generation::H13, { "x", "y" });
	const std::vector<Placement::Axis> padded{ { 40, 128 }, { 40, 2 } };
	EXPECT_EQ(partsOf(model).inputs[0].placement.axes, padded);
	EXPECT_EQ(partsOf(model).outputs[0].placement.axes, padded);
	EXPECT_THROW(sketch.build(Generation::H13, { "z" }), Error);
}

} // namespace

} // namespace ane::compiler
