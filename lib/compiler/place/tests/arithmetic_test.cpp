// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The sizes and values at which one step no longer does, against the mathematics.
#include "sketch.h"

#include <algorithm>
#include <numeric>

namespace ane::compiler
{

namespace
{

void expectClose(const Sketch &sketch, const Floats &x, const Floats &expected, double bound)
{
	for (const Generation target : bothGenerations)
		EXPECT_LT(errorOf(run(sketch.build(target), x), expected), bound)
			<< ane::toString(target) << '\n'
			<< toString(sketch.layers);
}

void checkLinear(int64_t rows, int64_t inputs, int64_t outputs, float weightSize,
		 float inputSize = 1)
{
	const Floats x = noise(rows * inputs, 1, inputSize);
	Floats w = noise(outputs * inputs, 2);
	Floats expected;
	Sketch sketch({ rows, inputs });

	for (float &weight : w)
		weight *= weightSize;

	Weights weights = weightsOf(outputs, w);
	for (const float bias : noise(outputs, 3))
		weights.biases.push_back(bias * weightSize * inputSize);
	for (int64_t i = 0; i < rows * outputs; i++)
		expected.push_back(
			std::max(0.0, std::inner_product(&x[i / outputs * inputs],
							 &x[i / outputs * inputs] + inputs,
							 &w[i % outputs * inputs],
							 double{ weights.biases[i % outputs] })));
	sketch.add(layer::Linear{ weights, { Activation::Relu } }, { rows, outputs });
	expectClose(sketch, x, expected, 0.01);
}

TEST(Linear, TakesAnyNumberOfRows)
{
	for (const int64_t rows : { 1, 5, 9, 131 })
		checkLinear(rows, 37, 19, 1);
}

TEST(Linear, AddsUpSumsTooLongForOneTask)
{
	checkLinear(10, 4100, 3, 0.1F);
	checkLinear(1, 9000, 3, 0.1F);
}

TEST(Linear, TinyWeightsSurviveTheAccumulator)
{
	checkLinear(10, 300, 8, 3e-5F);
}

TEST(Linear, WeightsBeyondFloat16AreScaledDown)
{
	checkLinear(10, 4, 8, 2e5F, 1e-2F);
}

TEST(Linear, ScalingNeverMakesBytesOverflow)
{
	Sketch sketch({ 1, 3000 });

	sketch.add(layer::Linear{ weightsOf(1, Floats(3000, 0x1p-12F)) }, { 1, 1 });
	expectClose(sketch, Floats(3000, 255), { 255 * 3000 * 0x1p-12F }, 1e-3);
}

TEST(Linear, NorAnAverageOfThousands)
{
	Sketch sketch({ 1, 64 });

	sketch.add(layer::Linear{ weightsOf(1, Floats(64, 0x1p-6F)) }, { 1, 1 });
	expectClose(sketch, Floats(64, 3000), { 3000 }, 1e-3);
}

/// With no weights, a maximum.
void checkWindow(const Dims &from, int64_t outputs, int64_t groups, const Window &window,
		 bool pinned)
{
	const bool pools = !outputs;
	const int64_t inputs = pools ? 1 : from[1] / groups;
	const int64_t taps = window.kernel[0] * window.kernel[1];
	Dims to{ from[0], pools ? from[1] : outputs, 0, 0 };
	const Floats x = noise(elementsOf(from), 4);
	const Floats w = noise(to[1] * inputs * taps, 5);
	Floats expected;
	Sketch sketch(from);

	for (size_t i = 0; i < 2; i++)
		to[2 + i] = (from[2 + i] + 2 * window.padBefore.at(i) -
			     (window.kernel.at(i) - 1) * window.dilation.at(i) - 1) /
				    window.stride.at(i) +
			    1;
	for (int64_t at = 0; at < elementsOf(to); at++) {
		const int64_t output = at / to[3] / to[2] % to[1];
		const int64_t image = at / to[3] / to[2] / to[1];
		const int64_t first = pools ? output : output / (to[1] / groups) * inputs;
		double value = pools ? -INFINITY : 0;

		for (int64_t i = 0; i < inputs * taps; i++) {
			const int64_t row = at / to[3] % to[2] * window.stride[0] -
					    window.padBefore[0] +
					    i % taps / window.kernel[1] * window.dilation[0];
			const int64_t column = at % to[3] * window.stride[1] - window.padBefore[1] +
					       i % window.kernel[1] * window.dilation[1];

			if (row < 0 || row >= from[2] || column < 0 || column >= from[3])
				continue;

			const double pixel = -x[((image * from[1] + first + i / taps) * from[2] +
						 row) * from[3] +
						column];
			value = pools ? std::max(value, pixel)
				      : value + pixel * w[output * inputs * taps + i];
		}
		expected.push_back(static_cast<float>(pinned || pools ? value : -value));
	}
	if (pinned || pools)
		sketch.add(layer::Binary{ layer::Operation::Multiply }, from,
			   { sketch.last, sketch.constant({ 1, 1, 1, 1 }, { -1 }) });
	if (pools)
		sketch.add(layer::MaxPool{ window }, to);
	else
		sketch.add(layer::Convolve{ window, groups, weightsOf(outputs, w) }, to);
	expectClose(sketch, x, expected, pools ? 1e-9 : 0.005);
}

TEST(Windows, ConvolutionsThatTheEngineLacksAreBuiltFromOthers)
{
	for (const bool pinned : { false, true }) {
		checkWindow({ 2, 3, 21, 19 }, 5, 1, { { 11, 9 }, { 4, 3 }, { 1, 1 }, { 2, 3 } },
			    pinned);
		checkWindow({ 2, 3, 16, 24 }, 5, 1, { { 8, 8 }, { 8, 8 } }, pinned);
		checkWindow({ 1, 5, 1, 300 }, 7, 1, { { 1, 3 }, { 1, 2 }, { 1, 1 }, { 0, 1 } },
			    pinned);
		checkWindow({ 1, 4, 9, 10 }, 6, 2, { { 3, 2 }, { 1, 1 }, { 2, 3 }, { 2, 1 } },
			    pinned);
		checkWindow({ 2, 4, 14, 13 }, 4, 4, { { 3, 3 }, { 1, 2 }, { 6, 5 }, { 6, 5 } },
			    pinned);
	}
}

TEST(Windows, SoArePools)
{
	checkWindow({ 2, 3, 20, 17 }, 0, 1, { { 13, 9 }, { 1, 3 }, { 1, 1 }, { 6, 4 } }, true);
	checkWindow({ 1, 1, 9, 9 }, 0, 1, { { 2, 3 }, { 1, 1 }, { 2, 2 }, { 1, 1 } }, true);
}

TEST(Rows, MayBeLongerThanATask)
{
	constexpr int64_t length = 40000;
	const Floats x = noise(length, 6, 8);
	double mean = 0;
	double squares = 0;
	double powers = 0;
	Floats normalised;
	Floats shares;

	for (const double value : x) {
		mean += value / length;
		squares += value * value / length;
		powers += std::exp(value);
	}
	for (const double value : x) {
		normalised.push_back(
			static_cast<float>((value - mean) / std::sqrt(squares - mean * mean)));
		shares.push_back(static_cast<float>(std::exp(value) / powers));
	}

	Sketch norm({ length });
	norm.add(layer::Normalise{ 1e-5F }, { length });
	expectClose(norm, x, normalised, 0.005);

	Floats large = x;
	for (float &value : large)
		value *= 256;
	expectClose(norm, large, normalised, 0.005);

	Floats lone(length);
	Sketch sum({ length });
	lone[17] = 0.001F;
	sum.add(layer::Reduce{ layer::Reduce::Sum }, { 1 });
	expectClose(sum, lone, { 0.001F }, 0.001);

	Sketch softmax({ length });
	softmax.add(layer::Softmax{}, { length });
	expectClose(softmax, x, shares, 0.02);
}

TEST(Rows, AShortSoftmaxAcrossThemTurnsNothing)
{
	constexpr int64_t length = 300;

	for (const int64_t classes : { 2, 7 }) {
		Floats x = noise(classes * length, 10, 4);
		Floats sums(length);
		Floats expected;
		Sketch sketch({ classes, length });

		for (size_t i = 0; i < x.size(); i++)
			sums[i % length] += std::exp(std::abs(x[i]));
		for (int64_t i = 0; i < std::ssize(x); i++)
			expected.push_back(
				std::exp(std::abs(x[i % classes * length + i / classes])) /
				sums[i / classes]);
		sketch.pin();
		sketch.add(layer::Transpose{ { 1, 0 } }, { length, classes });
		sketch.add(layer::Softmax{}, { length, classes });
		expectClose(sketch, x, expected, 0.015);

		const Model model = sketch.build(Generation::H13);
		for (const FormUse &form : model.layers().back().forms)
			EXPECT_NE(form.name, "transpose");
	}
}

TEST(Linear, ReadsWeightsThatLieByColumn)
{
	constexpr int64_t outputs = 37;
	const Floats w = noise(3 * outputs, 11);
	Weights weights{ Constant::of(DataType::Float32, {}, w), outputs, 3, 1, outputs };
	Floats expected;
	Sketch sketch({ 3 });

	weights.rowScales = noise(outputs, 12);
	weights.columnScales = { 1, -2, 0.5F };
	for (int64_t i = 0; i < outputs; i++)
		expected.push_back(weights.rowScales[i] *
				   (w[i] - 4 * w[outputs + i] + 1.5F * w[2 * outputs + i]));
	sketch.add(layer::Linear{ weights }, { outputs });
	expectClose(sketch, { 1, 2, 3 }, expected, 0.005);
}

TEST(Factors, BeyondFloat16AreTakenInParts)
{
	Sketch sketch({ 2 });

	sketch.add(layer::Binary{ layer::Operation::Multiply }, { 2 },
		   { sketch.last, sketch.constant({ 1 }, { 1e-8F }) });
	expectClose(sketch, { 50000, -30000 }, { 5e-4F, -3e-4F }, 0.002);
}

TEST(Factors, ForEachChannelTakeOnePassUnlessAGainIsZero)
{
	for (const float gain : { -0.5F, 0.0F }) {
		const Floats x = noise(2 * 3 * 5, 7);
		Floats expected;
		Sketch sketch({ 1, 2, 3, 5 });

		sketch.add(layer::Binary{ layer::Operation::Multiply }, { 1, 2, 3, 5 },
			   { sketch.last, sketch.constant({ 1, 2, 1, 1 }, { 3, gain }) });
		sketch.add(layer::Binary{ layer::Operation::Add }, { 1, 2, 3, 5 },
			   { sketch.last, sketch.constant({ 1, 2, 1, 1 }, { 1, -2 }) });
		for (size_t i = 0; i < x.size(); i++)
			expected.push_back(i < 15 ? x[i] * 3 + 1 : x[i] * gain - 2);
		expectClose(sketch, x, expected, 0.002);
		EXPECT_EQ(sketch.build(Generation::H13).layers().size(), gain == 0 ? 2U : 1U);
	}
}

TEST(Attention, FlatProbabilitiesOverManyKeysSurvive)
{
	constexpr int64_t keys = 1500;
	Floats v = noise(keys * 32, 8, 0.01F);
	Floats mean(32);

	for (size_t i = 0; i < v.size(); i++)
		mean[i % 32] += (v[i] += 0.01F) / keys;
	for (const int64_t queries : { 3, 128 }) {
		Sketch sketch({ queries, 32 });
		Floats expected;

		sketch.add(layer::Attention{ 1 }, { queries, 32 },
			   { sketch.last, sketch.constant({ keys, 32 }, noise(keys * 32, 9)),
			     sketch.constant({ keys, 32 }, v) });
		for (int64_t i = 0; i < queries; i++)
			expected.insert(expected.end(), mean.begin(), mean.end());
		expectClose(sketch, Floats(queries * 32), expected, 0.005);
	}
}

TEST(Attention, SoDoThoseOfASoftmaxThatIsNoPartOfIt)
{
	constexpr int64_t keys = 1500;
	const Floats v(keys, 0.01F);

	for (const bool asWeights : { false, true }) {
		Sketch sketch({ 1, keys });

		sketch.add(layer::Softmax{}, { 1, keys });
		if (asWeights) {
			sketch.add(layer::Linear{ weightsOf(1, v) }, { 1, 1 });
		} else {
			sketch.add(layer::Transpose{ { 1, 0 } }, { keys, 1 });
			sketch.add(layer::Product{}, { 1, 1 },
				   { sketch.constant({ 1, keys }, v), sketch.last });
		}
		expectClose(sketch, Floats(keys), { 0.01F }, 0.004);
	}
}

TEST(Windows, UpsamplingTakesRowsOfAnyLength)
{
	constexpr int64_t length = 20001;
	const Floats x = noise(length, 13);
	Floats expected;
	Sketch sketch({ 1, 1, 1, length });

	for (int64_t i = 0; i < 4 * length; i++) {
		const int64_t at = i % (2 * length) / 2;

		expected.push_back(
			0.75F * x[at] +
			0.25F * x[std::clamp<int64_t>(i % 2 ? at + 1 : at - 1, 0, length - 1)]);
	}
	sketch.add(layer::Upsample{ true }, { 1, 1, 2, 2 * length });
	expectClose(sketch, x, expected, 0.002);
}

TEST(Tables, SmallTensorsKeepSmallArguments)
{
	const Floats x{ 0, 0.002F, -0.01F };

	for (const auto kind :
	     { Activation::Silu, Activation::Gelu, Activation::GeluTanh, Activation::HardSwish }) {
		Sketch sketch({ 3 });

		sketch.add(layer::Activate{ { kind } }, { 3 });
		expectClose(sketch, x, { 0, 0.001F, -0.005F }, 0.02);
	}
}

struct TableCase {
	Activation activation;
	double (*exact)(double);
	/// The error may be the sum of these two.
	double absolute;
	double relative;
	float least = -65504;
	float most = 65000;
};

TEST(Tables, AreWithinTheirBoundsAtEveryHalf)
{
	using enum Activation::Kind;
	const std::vector<TableCase> cases{
		{ { Clip, -1, 6 }, [](double x) { return std::clamp(x, -1.0, 6.0); }, 0, 0 },
		{ { Clip, 2, INFINITY }, [](double x) { return std::max(x, 2.0); }, 0, 0 },
		{ { LeakyRelu, 0.1F }, [](double x) { return std::max(x, x / 10); }, 1e-7, 1e-3 },
		{ { HardSigmoid, -0.2F, 0.4F },
		  [](double x) { return std::clamp(0.4 - x / 5, 0.0, 1.0); },
		  1e-3,
		  0 },
		{ { HardSwish },
		  [](double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); },
		  0.0017,
		  0.002 },
		{ { Sigmoid }, [](double x) { return 1 / (1 + std::exp(-x)); }, 0.0026, 0 },
		{ { Tanh }, [](double x) { return std::tanh(x); }, 0.0016, 0 },
		{ { Erf }, [](double x) { return std::erf(x); }, 0.0013, 0 },
		{ { Silu }, [](double x) { return x / (1 + std::exp(-x)); }, 0.007, 0.002 },
		{ { Gelu },
		  [](double x) { return x * std::erfc(-x / std::sqrt(2)) / 2; },
		  0.003,
		  0.002 },
		{ { Exp }, [](double x) { return std::exp(x); }, 1e-7, 0.007, -40000, 11 },
		{ { Sqrt }, [](double x) { return std::sqrt(x); }, 0, 0.0015, 0 },
		{ { ReciprocalSqrt }, [](double x) { return 1 / std::sqrt(x); }, 0, 0.002, 1e-7F },
		{ { Reciprocal }, [](double x) { return 1 / x; }, 1e-7, 0.0015, -65504, -2e-5F },
	};

	for (const TableCase &each : cases) {
		Floats x;

		for (uint32_t bits = 0; bits <= UINT16_MAX; bits++)
			if (const float value = Half{ static_cast<uint16_t>(bits) }.toFloat();
			    value >= each.least && value <= each.most)
				x.push_back(value);

		Sketch sketch({ std::ssize(x) });
		sketch.add(layer::Activate{ each.activation }, { std::ssize(x) });

		const Floats y = run(sketch.build(Generation::H14), x);
		for (size_t i = 0; i < x.size(); i++) {
			const double exact = each.exact(x[i]);

			if (!(std::abs(y[i] - exact) <=
			      each.absolute + each.relative * std::abs(exact))) {
				ADD_FAILURE() << kindOf(sketch.layers.layers[0]) << " of " << x[i]
					      << " is " << exact << ", not " << y[i];
				break;
			}
		}
	}
}

} // namespace

} // namespace ane::compiler
