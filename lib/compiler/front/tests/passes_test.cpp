// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "checks.h"

namespace ane::compiler::front
{

namespace
{

using Name = std::string;

constexpr float lowest = -3.4e38F;

class Pass : public testing::Test
{
protected:
	Name times(const Name &a, float factor) { return s("Mul", { a, s.number(factor) }); }
	Name plus(const Name &a, float offset) { return s("Add", { s.number(offset), a }); }
	Name shaped(const Name &a, const Dims &dims)
	{
		return s("Reshape", { a, s.integers(dims) });
	}
	Name turned(const Name &a, const Dims &order)
	{
		return s("Transpose", { a }, { { "perm", order } });
	}
	Name mean(const Name &a, int64_t axis)
	{
		return s("ReduceMean", { a, s.integers({ axis }) });
	}
	Name linear(const Name &a) { return s("MatMul", { a, s.floats({ 4, 4 }) }); }
	Name conv(const Name &a) { return s("Conv", { a, s.floats({ 4, 3, 2, 2 }) }); }
	Name norm(const Name &a)
	{
		return s("LayerNormalization", { a, s.floats({ 4 }), s.floats({ 4 }) });
	}
	Name scores()
	{
		return s("MatMul", { x, turned(s.input({ 2, 3, 5, 4 }), { 0, 1, 3, 2 }) });
	}
	Name attend(const Name &weights)
	{
		return s("MatMul", { weights, s.input({ 2, 3, 5, 6 }) });
	}

	Sketch s;
	const Name x = s.input({ 2, 3, 4, 4 });
};

using Recognise = Pass;
using Fuse = Pass;
using Tidy = Pass;
using Range = Pass;

TEST_F(Recognise, GeluInAnyOrder)
{
	const Name gate = plus(s("Erf", { s("Div", { x, s.number(1.4142135F) }) }), 1);

	times(s("Mul", { x, gate }), 0.5);
	EXPECT_TRUE(becomes(s, "gelu"));
	s("Mul", { gate, times(x, 0.5) });
	EXPECT_TRUE(becomes(s, "gelu"));
	s("Mul", { x, times(gate, 0.5) });
	EXPECT_TRUE(becomes(s, "gelu"));
}

TEST_F(Recognise, GeluByTanhOnlyWithItsOwnCubic)
{
	const auto gelu = [&](float cubic) {
		const Name sum = s("Add", { x, times(s("Pow", { x, s.number(3) }), cubic) });

		s("Mul", { times(x, 0.5), plus(s("Tanh", { times(sum, 0.7978846F) }), 1) });
	};

	gelu(0.044715F);
	EXPECT_TRUE(becomes(s, "gelu-tanh"));
	gelu(0.05F);
	EXPECT_EQ(s.kinds().find("gelu"), Name::npos);
}

TEST_F(Recognise, SiluOnlyWhereTheGateIsOfTheSameValue)
{
	s("Mul", { s("Sigmoid", { x }), x });
	EXPECT_TRUE(becomes(s, "silu"));
	s("Mul", { x, s("Sigmoid", { times(x, 1.702F) }) });
	EXPECT_TRUE(becomes(s, "multiply, silu, multiply"));
	s("Mul", { x, s("Sigmoid", { plus(x, 1) }) });
	EXPECT_TRUE(becomes(s, "add, sigmoid, multiply"));
}

TEST_F(Recognise, HardSwishByHardSigmoidOrClip)
{
	s("Mul", { x, s("HardSigmoid", { x }, { { "alpha", 1.0F / 6 } }) });
	EXPECT_TRUE(becomes(s, "hard-swish"));
	s("Div",
	  { s("Mul", { x, s("Clip", { plus(x, 3), s.number(0), s.number(6) }) }), s.number(6) });
	EXPECT_TRUE(becomes(s, "hard-swish"));
}

TEST_F(Recognise, NormsAlongAnyAxis)
{
	const auto divide = [&](const Name &a, const Name &squared, int64_t axis) {
		s("Div",
		  { a, s("Sqrt", { plus(mean(s("Pow", { squared, s.number(2) }), axis), 0.1F) }) });
	};

	for (const int64_t axis : { 1, -1 }) {
		divide(s("Sub", { x, mean(x, axis) }), s("Sub", { x, mean(x, axis) }), axis);
		EXPECT_TRUE(becomes(s, "layer norm"));
		divide(x, x, axis);
		EXPECT_TRUE(becomes(s, "rms norm"));
	}

	const Name centred = s("Sub", { x, mean(x, 1) });
	divide(centred, centred, 2);
	EXPECT_TRUE(becomes(s, "reduce mean, subtract, rms norm"));
}

TEST_F(Recognise, AttentionWithScalesAnywhereAndKeysTurnedThroughReshapes)
{
	const Name k = shaped(turned(shaped(s.input({ 2, 3, 5, 4 }), { 6, 5, 4 }), { 0, 2, 1 }),
			      { 2, 3, 4, 5 });
	const Name raw = s("MatMul", { times(x, 0.7F), times(k, 0.6F) });

	attend(s("Softmax", { times(s("Add", { s.floats({ 4, 5 }), times(raw, 0.9F) }), 0.5) }));
	EXPECT_TRUE(becomes(s, "attention"));
	EXPECT_EQ(s.layers().layers.size(), 1);
}

TEST_F(Recognise, AttentionWhoseMaskIsAddedInAnotherShape)
{
	const Name raw = s("MatMul", { shaped(x, { 6, 4, 4 }), s.input({ 6, 4, 5 }) });
	const Name sum = s("Add", { shaped(raw, { 2, 3, 4, 5 }), s.input({ 2, 1, 1, 5 }) });

	s("MatMul", { s("Softmax", { shaped(sum, { 6, 4, 5 }) }), s.input({ 6, 5, 2 }) });
	EXPECT_TRUE(becomes(s, "attention"));
}

TEST_F(Recognise, NoAttentionIfItsWeightsAreAnOutput)
{
	const Name weights = s("Softmax", { scores() });

	attend(weights);
	s.graph.outputs.push_back({ weights });
	EXPECT_TRUE(becomes(s, "product, softmax, product"));
}

TEST_F(Fuse, PaddingBatchNormAndActivationsIntoAConvolution)
{
	const Name y = conv(s("Pad", { x, s.integers({ 0, 0, 1, 0, 0, 0, 2, 3 }) }));
	const Name normal =
		s("BatchNormalization", { plus(y, 1), s.floats({ 4 }), s.floats({ 4 }),
					  s.floats({ 4 }), s.floats({ 4 }, { 1, 2, 3, 4 }) });

	s("Clip", { s("Relu", { normal }), s.number(-1), s.number(0.5) });
	EXPECT_TRUE(becomes(s, "conv 2x2 clip"));

	const Layers layers = s.layers();
	EXPECT_EQ(layers.layers[0].nodes,
		  std::vector<Name>(
			  { "Pad0", "Conv1", "Add2", "BatchNormalization3", "Relu4", "Clip5" }));
	EXPECT_EQ(layers.tensors[layers.layers[0].result].name, "Clip5");
}

TEST_F(Fuse, NothingThatWouldChangeTheResult)
{
	const Name y = conv(x);

	plus(s("Relu", { y }), 1);
	EXPECT_TRUE(becomes(s, "conv 2x2 relu, add"));
	s("Add", { times(y, 2), y });
	EXPECT_TRUE(becomes(s, "conv 2x2, multiply, add"));
	s("Mul", { linear(x), s.floats({ 4, 1 }) });
	EXPECT_TRUE(becomes(s, "linear, multiply"));
	conv(s("Pad", { x, s.integers({ 0, 0, 0, 0, 0, 0, 0, 1 }), s.number(1) }));
	EXPECT_TRUE(becomes(s, "concat, conv 2x2"));
}

TEST_F(Fuse, ThroughViewsWhoseNamesThenGo)
{
	s("Mul", { turned(linear(x), { 0, 3, 1, 2 }), s.floats({ 4, 1, 1 }) });
	EXPECT_TRUE(becomes(s, "linear"));

	const Layers layers = s.layers();
	EXPECT_EQ(layers.tensors[layers.layers[0].result].name, "");
	EXPECT_EQ(layers.tensors[layers.layers[1].result].name, "Mul2");
}

TEST_F(Fuse, ReluIntoAdd)
{
	s("Relu", { s("Add", { x, s.input({ 4 }) }) });
	EXPECT_TRUE(becomes(s, "add relu"));
}

TEST_F(Fuse, AGainIntoAllItsLinearsOrNone)
{
	const Name y = norm(x);
	const Name turnedWeights = s("Transpose", { s.floats({ 4, 4 }) });
	const Name both = s("Add", { times(linear(y), 3), s("MatMul", { y, turnedWeights }) });

	EXPECT_TRUE(becomes(s, "layer norm, linear, linear, add"));
	s("Add", { both, y });
	EXPECT_TRUE(becomes(s, "layer norm, multiply, add, linear, linear, add, add"));
}

TEST_F(Fuse, WithoutCopyingWeights)
{
	const Name weights = s.floats({ 5, 4 });

	times(s("MatMul", { norm(x), s("Transpose", { weights }) }), 2);
	EXPECT_EQ(std::get<layer::Linear>(s.layers().layers[1].op).weights.values.bytes.data(),
		  s.graph.constants[weights].bytes.data());
}

TEST_F(Fuse, AQuantisedPairLeavesItsClamp)
{
	const Name scale = s.number(1.0F / 255);
	const Name zero = s.floats({}, { 0 }, DataType::Uint8);
	const Name y = s.input({ 3, 1 }, { -1, 0.25, 9 });
	const Name weights =
		s("DequantizeLinear", { s.floats({ 1, 1 }, { 4 }, DataType::Int8), s.number(0.5) });

	s("DequantizeLinear",
	  { s("QuantizeLinear", { s("MatMul", { y, weights }), scale, zero }), scale, zero });
	EXPECT_EQ(s.kinds(), "linear clip");
	EXPECT_TRUE(areClose(s.run(), { 0, 0.5, 1 }));
}

TEST_F(Tidy, ReshapeGemmReshapeIsOneLinear)
{
	shaped(s("Gemm", { shaped(x, { 24, 4 }), s.floats({ 4, 5 }), s.floats({ 5 }) }),
	       { 2, 3, 4, 5 });
	EXPECT_TRUE(becomes(s, "linear"));
	EXPECT_EQ(s.layers().layers.size(), 1);
}

TEST_F(Tidy, SlicesMergeAndExpandsComeLast)
{
	const auto slice = [&](const Name &a, int64_t start, int64_t step) {
		return s("Slice", { a, s.integers({ start }), s.integers({ 99 }), s.integers({ 0 }),
				    s.integers({ step }) });
	};

	s("Tanh",
	  { s("Expand", { slice(slice(s.input({ 30 }), 1, 2), 3, 4), s.integers({ 2, 1 }) }) });
	EXPECT_TRUE(becomes(s, "slice, tanh, expand"));
}

TEST_F(Tidy, WhatIsDeadOrTheIdentityGoes)
{
	s("NoSuchOperator", { x });
	times(times(turned(turned(s("Identity", { x }), { 1, 2, 3, 0 }), { 3, 0, 1, 2 }), 4), 0.25);

	const Layers layers = s.layers();
	EXPECT_TRUE(layers.layers.empty());
	EXPECT_EQ(layers.outputs[0].tensor, layers.inputs[0].tensor);
}

TEST_F(Tidy, AVeryDeepGraphNeedsNoStack)
{
	constexpr size_t depth = 50000;
	Name y = x;

	for (size_t i = 0; i < depth; i++)
		y = s("Relu", { y });

	const Layers layers = s.layers();
	ASSERT_EQ(layers.layers.size(), 1);
	EXPECT_EQ(layers.layers[0].nodes.size(), depth);
}

TEST_F(Tidy, ScalarsAreTensorsToo)
{
	plus(times(s.input({}), 2), 1);
	EXPECT_TRUE(becomes(s, "multiply, add"));
}

TEST_F(Range, AHugeMaskOfASoftmaxBecomesFinite)
{
	const Name open = s.input({ 2, 1, 1, 5 }, { 1, 1, 1, 0, 0, 1, 0, 1, 1, 1 });
	const Name mask = times(s("Sub", { s.number(1), open }), lowest);

	attend(s("Softmax", { s("Add", { scores(), mask }) }));
	EXPECT_TRUE(becomes(s, "subtract, multiply, attention"));
	for (const Layers::Tensor &tensor : s.layers().tensors)
		EXPECT_NE(tensor.name, mask);
	s.graph.outputs.push_back({ mask });
	EXPECT_ERROR(EOPNOTSUPP, "(Mul): a constant has a magnitude of 3.4e+38", s.layers());
}

TEST_F(Range, AConstantConditionMasksAttention)
{
	const Name open = s.floats({ 5 }, { 1, 0, 1, 1, 0 }, DataType::Bool);

	attend(s("Softmax", { s("Where", { open, scores(), s.number(-HUGE_VALF) }) }));
	EXPECT_TRUE(becomes(s, "attention"));
}

TEST_F(Range, TheNanGuardClearsRowsThatAreAllMasked)
{
	const Name open = s("Cast", { s.input({ 2, 1, 1, 5 }, { 0, 0, 0, 0, 0, 1, 0, 1, 1, 1 }) },
			    { { "to", 9 } });
	const Name mask = s("Where", { open, s.number(0), s.number(-HUGE_VALF) });
	const Name weights = s("Softmax", { s("Add", { scores(), mask }) });

	attend(s("Where", { s("IsNaN", { weights }), s.number(0), weights }));
	EXPECT_TRUE(s.kinds().ends_with("attention, multiply")) << s.kinds();
	EXPECT_TRUE(areClose(s.run(), s.folded().run()));
	EXPECT_EQ(s.run().front(), 0);
}

TEST_F(Range, HugeConstantsThatAreNoMasksAreRefused)
{
	s("Softmax", { s("Add", { x, s.floats({ 4 }, { -1e5, -2e5, -3e5, -4e5 }) }) });
	EXPECT_ERROR(EOPNOTSUPP, "(Add): a constant has a magnitude of 400000", s.layers());
	s("Softmax", { times(x, 1e5) });
	EXPECT_ERROR(EOPNOTSUPP, "(Mul): a constant has a magnitude of 100000", s.layers());
	s("Softmax", { plus(times(x, -1e5), 1) });
	EXPECT_ERROR(EOPNOTSUPP, "(Mul): a constant has a magnitude of 100000", s.layers());
	s("MatMul", { x, s.floats({ 4 }, { 1, 1e5 }) });
	EXPECT_ERROR(EOPNOTSUPP, "(MatMul): a weight has a magnitude of 100000", s.layers());
	plus(linear(x), 1e5);
	EXPECT_ERROR(EOPNOTSUPP, "a bias has a magnitude of 100000", s.layers());
}

TEST_F(Range, ALargeFactorThatIsNoMaskStays)
{
	s("Softmax", { plus(times(s.input({ 2 }, { 1e-4, 2e-4 }), 30000), 1) });
	EXPECT_TRUE(becomes(s, "multiply, add, softmax"));
}

TEST_F(Range, HugeBoundsAreHarmless)
{
	s("Clip", { x, s.number(0), s.number(-lowest) });
	EXPECT_TRUE(becomes(s, "relu"));
	s("Max", { x, s.floats({ 4 }, { 0, lowest, -HUGE_VALF }) });
	EXPECT_TRUE(becomes(s, "maximum"));
}

TEST_F(Range, NanIsRefused)
{
	s("MatMul", { x, s.floats({ 4 }, { 1, 2, 3, NAN }) });
	EXPECT_ERROR(EOPNOTSUPP, "a weight is NaN", s.layers());
	s("Softmax", { s("Add", { x, s.floats({ 4 }, { 0, lowest, NAN }) }) });
	EXPECT_ERROR(EOPNOTSUPP, "a constant is NaN", s.layers());
}

TEST_F(Range, TinyFactorsAreSplitOrRefused)
{
	s("Mul", { s.input({ 2 }, { 1, 6e4 }), s.floats({ 2 }, { 1, 1e-8 }) });
	EXPECT_TRUE(becomes(s, "multiply, multiply"));
	s("Div", { linear(x), s.number(1e10) });
	EXPECT_ERROR(EOPNOTSUPP, "(Div): it multiplies by 1e-10", s.layers());
}

} // namespace

} // namespace ane::compiler::front
