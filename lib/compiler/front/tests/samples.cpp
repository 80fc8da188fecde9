// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A case for each operator, small enough to work out by hand. They also seed the fuzzer.
#include "sketch.h"

namespace ane::compiler::front
{

namespace
{

struct Operand {
	/// One with no values is left out.
	Floats values;
	Dims dims = { std::ssize(values) };
	DataType type = DataType::Float32;
	bool runTime = false;
};

/// An input of the model.
Operand in(const Floats &values, const Dims &dims = {}, DataType type = DataType::Float32)
{
	return { values, dims.empty() ? Dims{ std::ssize(values) } : dims, type, true };
}

Operand of(const Floats &values, const Dims &dims = {}, DataType type = DataType::Float32)
{
	return { values, dims.empty() ? Dims{ std::ssize(values) } : dims, type };
}

Operand ints(const Floats &values, const Dims &dims = {})
{
	return of(values, dims, DataType::Int64);
}

class Table
{
public:
	std::vector<Sample> rows;

	/// The result is cast to float32, so that it can be an output.
	void operator()(const char *op, const std::vector<Operand> &operands, const Operand &result,
			const Attributes &attributes = {}, int64_t opset = 23)
	{
		Sketch s;
		std::vector<std::string> names;

		for (const Operand &x : operands) {
			if (x.values.empty())
				names.emplace_back();
			else if (!x.runTime)
				names.push_back(s.floats(x.dims, x.values, x.type));
			else if (x.type == DataType::Bool)
				names.push_back(
					s("Cast", { s.input(x.dims, x.values) }, { { "to", 9 } }));
			else
				names.push_back(s.input(x.dims, x.values, x.type));
		}
		s.graph.opset = opset;
		s("Cast", { s(op, names, attributes) }, { { "to", 1 } });
		rows.push_back({ s, result.dims, { result.values.begin(), result.values.end() } });
	}
};

void addArithmetic(Table &t)
{
	const Operand x = in({ -1, 0, 2 });

	t("Abs", { x }, of({ 1, 0, 2 }));
	t("Add", { x, in({ 1, 2 }, { 2, 1 }) }, of({ 0, 1, 3, 1, 2, 4 }, { 2, 3 }));
	t("Celu", { x }, of({ -0.786939, 0, 2 }), { { "alpha", 2.0F } });
	t("Clip", { x, {}, of({ 1 }) }, of({ -1, 0, 1 }));
	t("Clip", { x, in({ 0.5 }) }, of({ 0.5, 0.5, 2 }));
	t("Clip", { x }, of({ -0.5, 0, 2 }), { { "min", -0.5F } }, 9);
	t("Div", { x, in({ -4 }) }, of({ 0.25, 0, -0.5 }));
	t("Div", { ints({ -7, 7 }), ints({ 2 }) }, of({ -3, 3 }));
	t("Elu", { x }, of({ -0.632121, 0, 2 }));
	t("Erf", { x }, of({ -0.842701, 0, 0.995322 }));
	t("Exp", { x }, of({ 0.367879, 1, 7.389056 }));
	t("Gelu", { x }, of({ -0.158655, 0, 1.9545 }));
	t("Gelu", { x }, of({ -0.158808, 0, 1.954598 }), { { "approximate", "tanh" } });
	t("HardSigmoid", { x }, of({ 0.3, 0.5, 0.9 }));
	t("HardSwish", { x }, of({ -0.333333, 0, 1.666667 }));
	t("LeakyRelu", { x }, of({ -0.01, 0, 2 }));
	t("Max", { x, of({ 1, -1, -1 }), in({ -0.5 }) }, of({ 1, 0, 2 }));
	t("Mean", { x, of({ 2 }) }, of({ 0.5, 1, 2 }));
	t("Min", { x, of({ 1 }) }, of({ -1, 0, 1 }));
	t("Mod", { ints({ -7, 7 }), ints({ 3 }) }, of({ 2, 1 }));
	t("Mul", { of({ 2, 2 }, { 2, 1 }), x }, of({ -2, 0, 4, -2, 0, 4 }, { 2, 3 }));
	t("Neg", { x }, of({ 1, 0, -2 }));
	t("PRelu", { x, of({ 3, 4, 5 }) }, of({ -3, 0, 2 }));
	t("Pow", { x, of({ 3 }) }, of({ -1, 0, 8 }));
	t("Pow", { in({ 4 }), of({ -1.5 }) }, of({ 0.125 }));
	t("Pow", { of({ 2 }), x }, of({ 0.5, 1, 4 }));
	t("Reciprocal", { in({ 4 }) }, of({ 0.25 }));
	t("Relu", { x }, of({ 0, 0, 2 }));
	t("Selu", { x }, of({ -1.111331, 0, 2.101402 }));
	t("Sigmoid", { x }, of({ 0.268941, 0.5, 0.880797 }));
	t("Softsign", { x }, of({ -0.5, 0, 0.666667 }));
	t("Sqrt", { in({ 9 }) }, of({ 3 }));
	t("Sub", { of({ 1 }), x }, of({ 2, 1, -1 }));
	t("Sum", { x, x, of({ 1 }) }, of({ -1, 1, 5 }));
	t("Swish", { x }, of({ -0.119203, 0, 1.964028 }), { { "alpha", 2.0F } }, 24);
	t("Tanh", { x }, of({ -0.761594, 0, 0.964028 }));
}

void addConstants(Table &t)
{
	const Operand x = of({ -1.5, 0, 2.5 });

	t("Ceil", { x }, of({ -1, 0, 3 }));
	t("Constant", {}, of({ 1, 2 }), { { "value_ints", Dims{ 1, 2 } } });
	t("ConstantOfShape", { ints({ 1, 2 }) }, of({ 7, 7 }, { 1, 2 }),
	  { { "value", Constant::of(DataType::Float32, { 1 }, Floats{ 7 }) } });
	t("Cos", { of({ 1 }) }, of({ 0.540302 }));
	t("CumSum", { x, ints({ 0 }) }, of({ 2.5, 2.5, 0 }),
	  { { "exclusive", 1 }, { "reverse", 1 } });
	t("Floor", { x }, of({ -2, 0, 2 }));
	t("Log", { of({ 2 }) }, of({ 0.693147 }));
	t("NonZero", { x }, of({ 0, 2 }, { 1, 2 }));
	t("Range", { ints({ 7 }), ints({ 0 }), ints({ -3 }) }, of({ 7, 4, 1 }));
	t("Round", { x }, of({ -2, 0, 2 }));
	t("Shape", { in({ 0, 0 }, { 1, 2, 1 }) }, of({ 2, 1 }), { { "start", -2 } });
	t("Sign", { x }, of({ -1, 0, 1 }));
	t("Sin", { of({ 1 }) }, of({ 0.841471 }));
	t("Size", { in({ 0, 0 }) }, { { 2 }, {} });
}

void addLogic(Table &t)
{
	const Operand p = in({ 0, 0, 1e-7, -3 }, {}, DataType::Bool);
	const Operand q = in({ 0, 1, 0, 1 }, {}, DataType::Bool);
	const Operand x = in({ -100, 5, 100 }, {}, DataType::Int8);
	const Operand five = of({ 5 }, {}, DataType::Int8);

	t("And", { p, q }, of({ 0, 0, 0, 1 }));
	t("Cast", { x }, of({ -100, 5, 100 }), { { "to", 6 } });
	t("CastLike", { of({ -1.7, 1.7 }), ints({ 0 }) }, of({ -1, 1 }));
	t("Equal", { x, five }, of({ 0, 1, 0 }));
	t("Equal", { in({ 0, 0.01 }), of({ 0 }) }, of({ 1, 0 }));
	t("Greater", { x, five }, of({ 0, 0, 1 }));
	t("GreaterOrEqual", { x, five }, of({ 0, 1, 1 }));
	t("IsNaN", { of({ 1, __builtin_nanf("") }) }, of({ 0, 1 }));
	t("Less", { x, five }, of({ 1, 0, 0 }));
	t("LessOrEqual", { x, five }, of({ 1, 1, 0 }));
	t("Not", { p }, of({ 1, 1, 0, 0 }));
	t("Or", { p, q }, of({ 0, 1, 1, 1 }));
	t("Trilu", { in({ 1, 2, 3, 4 }, { 2, 2 }) }, of({ 1, 0, 3, 4 }, { 2, 2 }),
	  { { "upper", 0 } });
	t("Where", { q, in({ 1, 2, 3, 4 }), of({ 9 }) }, of({ 9, 2, 9, 4 }));
	t("Xor", { p, q }, of({ 0, 1, 1, 0 }));
}

void addMoves(Table &t)
{
	const Floats six = { 1, 2, 3, 4, 5, 6 };
	const Operand x = in(six, { 2, 3 });
	const Operand row = in({ 1, 2, 3 });

	t("Concat", { x, of({ 7, 8 }, { 2, 1 }) }, of({ 1, 2, 3, 7, 4, 5, 6, 8 }, { 2, 4 }),
	  { { "axis", -1 } });
	t("DepthToSpace", { in({ 1, 2, 3, 4, 5, 6, 7, 8 }, { 1, 8, 1, 1 }) },
	  of({ 1, 3, 5, 7, 2, 4, 6, 8 }, { 1, 2, 2, 2 }), { { "blocksize", 2 } });
	t("Dropout", { x, of({ 0.5 }) }, x);
	t("Expand", { row, ints({ 2, 1 }) }, of({ 1, 2, 3, 1, 2, 3 }, { 2, 3 }));
	t("Flatten", { x }, of(six, { 6, 1 }), { { "axis", 2 } });
	t("Gather", { row, ints({ 0, 2, -2, 1, 1 }) }, of({ 1, 3, 2, 2, 2 }));
	t("GatherElements", { x, ints({ 2, 0 }, { 2, 1 }) }, of({ 3, 4 }, { 2, 1 }),
	  { { "axis", 1 } });
	t("GatherND", { x, ints({ 1, 0, 0, 2 }, { 2, 2 }) }, of({ 4, 3 }));
	t("Identity", { x }, x);
	t("Pad", { row, ints({ 1, -1 }), of({ 9 }) }, of({ 9, 1, 2 }));
	t("Pad", { row, ints({ 2, 1 }) }, of({ 3, 2, 1, 2, 3, 2 }), { { "mode", "reflect" } });
	t("Pad", { row, ints({ 2, 1 }) }, of({ 1, 1, 1, 2, 3, 3 }), { { "mode", "edge" } });
	t("Pad", { row, ints({ 2, 1 }) }, of({ 2, 3, 1, 2, 3, 1 }), { { "mode", "wrap" } });
	t("Reshape", { x, ints({ 0, 1, -1 }) }, of(six, { 2, 1, 3 }));
	t("ScatterND", { row, ints({ 1 }, { 1, 1 }), in({ 9 }) }, of({ 1, 9, 3 }));
	t("Slice", { x, ints({ -1 }), ints({ -9 }), ints({ 1 }), ints({ -2 }) },
	  of({ 3, 1, 6, 4 }, { 2, 2 }));
	t("Slice", { row }, of({ 2, 3 }),
	  { { "starts", Dims{ 1 } }, { "ends", Dims{ INT64_MAX } } }, 9);
	t("SpaceToDepth", { in({ 1, 3, 5, 7, 2, 4, 6, 8 }, { 1, 2, 2, 2 }) },
	  of({ 1, 2, 3, 4, 5, 6, 7, 8 }, { 1, 8, 1, 1 }), { { "blocksize", 2 } });
	t("Split", { row, ints({ 3 }) }, row);
	t("Squeeze", { in(six, { 1, 6, 1 }), ints({ -1 }) }, of(six, { 1, 6 }));
	t("Tile", { row, ints({ 2 }) }, of({ 1, 2, 3, 1, 2, 3 }));
	t("Transpose", { x }, of({ 1, 4, 2, 5, 3, 6 }, { 3, 2 }));
	t("Unsqueeze", { x, ints({ -1, 0 }) }, of(six, { 1, 2, 3, 1 }));
}

void addWindows(Table &t)
{
	const Operand line = in({ 1, 2, 3, 5 }, { 1, 1, 4 });
	const Operand square = in({ 1, 2, 3, 5 }, { 1, 1, 2, 2 });
	const Attributes::value_type three = { "kernel_shape", Dims{ 3 } };
	const Attributes::value_type padded = { "pads", Dims{ 1, 1 } };

	t("AveragePool", { line }, of({ 1.5, 2, 3.333333, 4 }, { 1, 1, 4 }), { three, padded });
	t("AveragePool", { line }, of({ 1, 3.333333, 2.5 }, { 1, 1, 3 }),
	  { three,
	    padded,
	    { "strides", Dims{ 2 } },
	    { "ceil_mode", 1 },
	    { "count_include_pad", 1 } });
	t("Conv", { line, of({ 1, 10 }, { 1, 1, 2 }), of({ 0.5 }) },
	  of({ 10.5, 21.5, 32.5, 53.5 }, { 1, 1, 4 }), { { "auto_pad", "SAME_LOWER" } });
	t("Conv",
	  { in({ 1, 2, 3, 4, 5, 6 }, { 1, 2, 3, 1 }), of({ 1, 10, -1, 1 }, { 2, 1, 2, 1 }) },
	  of({ 31, 2 }, { 1, 2, 1, 1 }), { { "group", 2 }, { "dilations", Dims{ 2, 1 } } });
	t("GlobalAveragePool", { square }, of({ 2.75 }, { 1, 1, 1, 1 }));
	t("GlobalMaxPool", { line }, of({ 5 }, { 1, 1, 1 }));
	t("MaxPool", { line }, of({ 2, 3, 5, 5 }, { 1, 1, 4 }), { three, padded });
	t("Resize", { square, {}, of({ 1, 1, 2, 2 }) },
	  of({ 1, 1.25, 1.75, 2, 1.5, 1.8125, 2.4375, 2.75, 2.5, 2.9375, 3.8125, 4.25, 3, 3.5, 4.5,
	       5 },
	     { 1, 1, 4, 4 }),
	  { { "mode", "linear" } });
	t("Resize", { in({ 1, 4 }), {}, {}, ints({ 4 }) }, of({ 1, 2, 3, 4 }),
	  { { "mode", "linear" }, { "coordinate_transformation_mode", "align_corners" } });
	t("Resize", { line, {}, {}, ints({ 1 }) }, of({ 2.40625 }, { 1, 1, 1 }),
	  { { "mode", "cubic" }, { "axes", Dims{ 2 } } });
	t("Upsample", { in({ 1, 2 }), of({ 3 }) }, of({ 1, 1, 1, 2, 2, 2 }), {}, 9);
}

void addMatrices(Table &t)
{
	const Operand x = in({ 1, 2, 3, 4 }, { 2, 2 });
	const Operand heads = in({ 1, 1, 0, 0 }, { 1, 2, 2, 1 });

	t("Attention", { heads, in({ 0, 1 }, { 1, 1, 2, 1 }), in({ 2, 4 }, { 1, 1, 2, 1 }) },
	  of({ 2, 3.462117, 2, 3 }, { 1, 2, 2, 1 }), { { "is_causal", 1 } });
	t("Gemm", { x, of({ 1, 10 }, { 1, 2 }), of({ 1 }) }, of({ 65, 87 }, { 2, 1 }),
	  { { "transA", 1 }, { "transB", 1 }, { "alpha", 2.0F }, { "beta", 3.0F } });
	t("MatMul", { of({ 1, 10 }), x }, of({ 31, 42 }));
	t("MatMul", { x, in({ 1, 10, 0, 1 }, { 2, 2, 1 }) }, of({ 21, 43, 2, 4 }, { 2, 2, 1 }));
}

void addReductions(Table &t)
{
	const Operand x = in({ 3, -4, 1, 1 }, { 2, 2 });
	const Operand pair = in({ 1, 3 }, { 1, 1, 2 });
	const Attributes::value_type exact = { "epsilon", 0.0F };
	const auto rows = [&](const char *op, const Floats &values) {
		t(op, { x, ints({ -1 }) }, of(values), { { "keepdims", 0 } });
	};

	t("BatchNormalization", { pair, of({ 4 }), of({ 1 }), of({ 2 }), of({ 3 }) },
	  of({ -1, 3 }, { 1, 1, 2 }), { { "epsilon", 1.0F } });
	t("GroupNormalization", { in({ 1, 3 }, { 1, 2, 1 }), of({ 2, 3 }), of({ 0, 1 }) },
	  of({ -2, 4 }, { 1, 2, 1 }), { exact, { "num_groups", 1 } });
	t("InstanceNormalization", { pair, of({ 2 }), of({ 1 }) }, of({ -1, 3 }, { 1, 1, 2 }),
	  { exact });
	t("LayerNormalization", { pair, of({ 2, 3 }), of({ 0, 1 }) }, of({ -1, 2.5 }, { 1, 1, 2 }),
	  { { "epsilon", 3.0F } });
	t("RMSNormalization", { in({ 1, 7 }), of({ 1, 2 }) }, of({ 0.2, 2.8 }), { exact });
	rows("ReduceL1", { 7, 2 });
	rows("ReduceL2", { 5, 1.414214 });
	rows("ReduceMax", { 3, 1 });
	rows("ReduceMean", { -0.5, 1 });
	rows("ReduceMin", { -4, 1 });
	rows("ReduceSum", { -1, 2 });
	rows("ReduceSumSquare", { 25, 2 });
	t("ReduceProd", { ints({ 2, 3, 4 }) }, of({ 24 }));
	t("Softmax", { x }, of({ 0.880797, 0.006693, 0.119203, 0.993307 }, { 2, 2 }),
	  { { "axis", 0 } });
	t("Softmax", { in({ 0, 0, 0, 0 }, { 1, 2, 2 }) },
	  of({ 0.25, 0.25, 0.25, 0.25 }, { 1, 2, 2 }), {}, 11);
}

void addQuantised(Table &t)
{
	const Operand zero = of({ 10 }, {}, DataType::Uint8);

	t("DequantizeLinear", { in({ 0, 255 }, {}, DataType::Uint8), of({ 0.5, 2 }), zero },
	  of({ -5, 490 }), { { "axis", 0 } });
	t("QuantizeLinear", { of({ -99, 1, 3, 999 }), of({ 2 }), zero }, of({ 0, 10, 12, 255 }));
}

} // namespace

std::vector<Sample> samples()
{
	Table table;

	for (const auto add : { addArithmetic, addConstants, addLogic, addMoves, addWindows,
				addMatrices, addReductions, addQuantised })
		add(table);
	return table.rows;
}

} // namespace ane::compiler::front
