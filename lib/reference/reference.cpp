// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <ane/reference.h>
#include <ane/text.h>

#include "programs.h"
#include "table_format.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace ane::reference
{

namespace
{

using Inputs = std::span<const Array>;
using Values = std::vector<double>;

/// Products and sums are exact, so this leaves room only for the last rounding and for silicon's
/// order of summing.
constexpr Tolerance summed{ 0.004, 0.002 };

/// The generator is the same everywhere, which the standard's distributions are not.
std::vector<Half> draw(size_t count, double range, double step, std::mt19937 &random)
{
	const auto steps = static_cast<uint32_t>(range / step);
	std::vector<Half> values(count);

	for (Half &value : values)
		value = Half::from((static_cast<double>(random() % (2 * steps + 1)) - steps) *
				   step);
	return values;
}

std::vector<Half> drawWeights(size_t count, uint32_t seed)
{
	std::mt19937 random(seed);

	return draw(count, 0.5, 1.0 / 64, random);
}

Values widen(std::span<const Half> halves)
{
	Values values(halves.size());

	std::ranges::transform(halves, values.begin(), &Half::toFloat);
	return values;
}

/// @p compute gives the one output's exact values from the inputs'.
Workload define(std::string_view name, std::string description, const ProgramParts &parts,
		Tolerance tolerance, std::function<Values(const std::vector<Values> &)> compute)
{
	const Program program = parts.assemble(std::string(name));
	auto expected = [program, compute = std::move(compute)](Inputs inputs) {
		const auto shapeOf = [](const Tile &tile) { return tile.layout.shape; };
		Array output{ shapeOf(program.outputs()[0]), {} };
		std::vector<Values> wide;

		if (!std::ranges::equal(inputs, program.inputs(),
					[&](const Array &a, const Tile &t) {
						return a.shape == shapeOf(t) &&
						       a.values.size() == a.shape.elements();
					}))
			fail(EINVAL, "{}: those are not the shapes of its inputs", program.name());
		for (const Array &input : inputs)
			wide.push_back(widen(input.values));
		for (const double value : compute(wide))
			output.values.push_back(Half::from(value));
		return std::vector{ output };
	};

	return { std::string(name), std::move(description), program, tolerance,
		 std::move(expected) };
}

/// @p function takes an element of the first input and of the last.
Workload elementwise(std::string_view name, std::string description, const ProgramParts &parts,
		     const std::function<double(double, double)> &function,
		     Tolerance tolerance = {})
{
	return define(name, std::move(description), parts, tolerance,
		      [function](const std::vector<Values> &in) {
			      Values out(in[0].size());

			      std::ranges::transform(in.front(), in.back(), out.begin(), function);
			      return out;
		      });
}

Workload withInputs(Workload workload, double range, double step)
{
	workload.inputRange = range;
	workload.inputStep = step;
	return workload;
}

Workload add(Generation generation)
{
	return elementwise("add", "in0 + in1", binaryProgram(generation, OpAdd), std::plus());
}

Workload multiply(Generation generation)
{
	return withInputs(elementwise("mul", "in0 * in1", binaryProgram(generation, OpMultiply),
				      std::multiplies()),
			  4, 1.0 / 8);
}

Workload maximum(Generation generation)
{
	return elementwise("max", "max(in0, in1)", binaryProgram(generation, OpMaximum),
			   [](double a, double b) { return std::max(a, b); });
}

Workload minimum(Generation generation)
{
	return elementwise("min", "min(in0, in1)", binaryProgram(generation, OpMinimum),
			   [](double a, double b) { return std::min(a, b); });
}

Workload sumSquare(Generation generation)
{
	return withInputs(elementwise("sumsquare", "(in0 + in1)^2",
				      binaryProgram(generation, OpSumSquare),
				      [](double a, double b) { return (a + b) * (a + b); }),
			  2, 1.0 / 8);
}

Workload relu(Generation generation)
{
	return elementwise("relu", "max(in0, 0)", activationProgram(generation, {}),
			   [](double x, double) { return x > 0 ? x : 0; });
}

double logistic(double x)
{
	return 1 / (1 + std::exp(-x));
}

Workload sigmoid(Generation generation)
{
	// Knots lie half a unit apart, from -8 to 8. The curve is flat enough beyond them.
	constexpr double limit = 8;
	isa::TableWords words{};

	words[table::low] = Half::from(-limit);
	words[table::high] = Half::from(limit);
	words[table::above] = Half::from(1);
	for (int i = 0; i <= table::intervals; i++)
		words.at(table::knots + i) = Half::from(logistic(i / 2.0 - limit));
	words[table::shift].bits = 1;
	words[table::form].bits = table::ModeCentred;

	return withInputs(elementwise("sigmoid", "1 / (1 + exp(-in0)), by lookup table",
				      activationProgram(generation, words),
				      [](double x, double) { return logistic(x); }, { 0.004, 0 }),
			  10, 1.0 / 64);
}

Values convolve(const isa::Convolution &plan, const Values &in, const Values &weights,
		const Values &biases)
{
	const Shape &shape = plan.input;
	const size_t area = size_t{ shape.h } * shape.w;
	Values out(plan.output.elements());
	auto weight = weights.begin();

	const auto addShifted = [&](double *to, const double *from, size_t dy, size_t dx,
				    double w) {
		for (size_t y = 0; y < shape.h; y++)
			for (size_t x = 0; y + dy < shape.h && x < shape.w; x++)
				if (x + dx < shape.w)
					to[y * shape.w + x] +=
						w * from[(y + dy) * shape.w + x + dx];
	};

	for (size_t o = 0; o < plan.output.c; o++) {
		std::fill_n(&out[o * area], area, biases.empty() ? 0 : biases[o]);
		// Shifts up and to the left wrap around, and so fail the same test of range.
		for (size_t i = 0; i < shape.c; i++)
			for (size_t ky = 0; ky < plan.kernel; ky++)
				for (size_t kx = 0; kx < plan.kernel; kx++)
					addShifted(&out[o * area], &in[i * area],
						   ky - plan.kernel / 2, kx - plan.kernel / 2,
						   *weight++);
	}
	return out;
}

Workload convolution(Generation generation)
{
	const isa::Convolution plan = smallConvolution(generation);
	const bool biased = generation == Generation::H14;
	const isa::Coefficients coefficients{
		drawWeights(size_t{ plan.output.c } * plan.input.c * plan.kernel * plan.kernel, 1),
		drawWeights(biased ? plan.output.c : 0, 2),
		{}
	};

	return withInputs(
		define("conv",
		       fmt::format("{0}x{0} convolution from {1} to {2} channels{3}", plan.kernel,
				   plan.input.c, plan.output.c, biased ? ", with bias" : ""),
		       convolutionProgram(generation, coefficients), summed,
		       [plan, coefficients](const std::vector<Values> &in) {
			       return convolve(plan, in[0], widen(coefficients.weights),
					       widen(coefficients.biases));
		       }),
		1, 1.0 / 64);
}

Workload matrixProduct(Generation generation)
{
	const size_t size = matrixSize(generation);
	const isa::Coefficients coefficients{ drawWeights(size * size, 3), {}, {} };
	const auto product = [size, coefficients](const std::vector<Values> &in) {
		const Values matrix = widen(coefficients.weights);
		Values out(in[0].size());

		for (size_t i = 0; i < out.size(); i++) {
			const double *row = &in[0][i / size * size];

			out[i] = std::inner_product(row, row + size, &matrix[i % size * size], 0.0);
		}
		return out;
	};

	return withInputs(define("matmul", fmt::format("in0 times a {0}x{0} matrix", size),
				 matrixProgram(generation, coefficients), summed, product),
			  1, 1.0 / 64);
}

Workload concatenation(Generation)
{
	return define("concat", "in1 followed by in0 along C, in two tasks", concatProgram(), {},
		      [](const std::vector<Values> &in) {
			      Values out = in[1];

			      out.insert(out.end(), in[0].begin(), in[0].end());
			      return out;
		      });
}

struct Entry {
	std::string_view name;
	Workload (*make)(Generation);
	bool onH14 = true;

	bool has(Generation generation) const { return onH14 || generation == Generation::H13; }
};

constexpr std::array<Entry, 10> entries{ {
	{ "add", add },
	{ "mul", multiply },
	{ "max", maximum },
	{ "min", minimum },
	{ "sumsquare", sumSquare },
	{ "relu", relu },
	{ "sigmoid", sigmoid },
	{ "conv", convolution },
	{ "matmul", matrixProduct },
	{ "concat", concatenation, false },
} };

/// A half counts exactly only to 2048, so a chain counts its tasks modulo a prime.
constexpr int chainModulus = 1021;

Half chainAddend(uint32_t task)
{
	return Half::from((task + 1) % chainModulus ? 1 : 1 - chainModulus);
}

bool passes(double got, double expected, const Tolerance &tolerance)
{
	return got == expected ||
	       (std::isfinite(expected) &&
		std::abs(got - expected) <=
			tolerance.absolute + tolerance.relative * std::abs(expected));
}

} // namespace

std::optional<std::string> compare(const Array &got, const Array &expected,
				   const Tolerance &tolerance)
{
	if (got.shape != expected.shape || got.values.size() != expected.values.size())
		return fmt::format("expected shape {}, but got {} with {} values",
				   toString(expected.shape), toString(got.shape),
				   got.values.size());

	size_t wrong = 0;
	size_t first = 0;
	for (size_t i = 0; i < got.values.size(); i++)
		if (!passes(got.values[i].toFloat(), expected.values[i].toFloat(), tolerance) &&
		    !wrong++)
			first = i;
	if (!wrong)
		return {};
	return fmt::format(
		"{} of {} values are wrong; the first is element {}: got {}, expected {}", wrong,
		got.values.size(), first, got.values[first].toFloat(),
		expected.values[first].toFloat());
}

std::vector<Array> Workload::inputs(uint32_t seed) const
{
	// Far from the seeds of the weights.
	std::mt19937 random(~seed);
	std::vector<Array> arrays;

	for (const Tile &tile : program.inputs())
		arrays.push_back({ tile.layout.shape, draw(tile.layout.shape.elements(), inputRange,
							   inputStep, random) });
	return arrays;
}

std::optional<std::string> Workload::check(Inputs inputs, Inputs outputs) const
{
	const std::vector<Array> right = expected(inputs);

	if (outputs.size() != right.size())
		return fmt::format("expected {} outputs, but got {}", right.size(), outputs.size());
	for (size_t i = 0; i < right.size(); i++)
		if (const auto difference = compare(outputs[i], right[i], tolerance))
			return fmt::format("output {}: {}", i, *difference);
	return {};
}

std::vector<std::string> names(Generation generation)
{
	std::vector<std::string> found;

	for (const Entry &entry : entries)
		if (entry.has(generation))
			found.emplace_back(entry.name);
	return found;
}

Workload make(Generation generation, std::string_view name)
{
	const auto *entry = std::ranges::find(entries, name, &Entry::name);

	if (entry == entries.end() || !entry->has(generation))
		fail(ENOENT, "there is no reference workload '{}' for {}", printable(name),
		     toString(generation));
	return entry->make(generation);
}

std::vector<Workload> all(Generation generation)
{
	std::vector<Workload> workloads;

	for (const std::string &name : names(generation))
		workloads.push_back(make(generation, name));
	return workloads;
}

Workload addScalar(Generation generation, double scalar)
{
	const Half half = Half::from(scalar);

	return withInputs(elementwise("add_scalar", fmt::format("in0 + {}", half.toFloat()),
				      addScalarProgram(generation, half),
				      [half](double x, double) { return x + half.toFloat(); }),
			  4, 1.0 / 8);
}

Workload longChain(Generation generation, uint32_t tasks, uint64_t constantsSize)
{
	if (!tasks || tasks > limits::tasks)
		fail(tasks ? E2BIG : EINVAL, "a chain holds from 1 to {} tasks, not {}",
		     limits::tasks, tasks);

	const uint32_t total = tasks % chainModulus;
	ProgramParts parts = chainProgram(generation, tasks, chainAddend);

	parts.constantsSize = constantsSize;
	return withInputs(elementwise("chain", fmt::format("in0 + {}, in {} tasks", total, tasks),
				      parts, [total](double x, double) { return x + total; }),
			  500, 1);
}

} // namespace ane::reference
