// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "checks.h"

namespace ane::compiler::front
{

namespace
{

TEST(Operators, GiveTheirValuesAtRunTimeAndFolded)
{
	for (const Sample &sample : samples()) {
		SCOPED_TRACE(ane::toString(sample.sketch.graph));
		EXPECT_EQ(sample.sketch.layers().outputs[0].about.dims, sample.dims);
		EXPECT_TRUE(areClose(sample.sketch.run(), sample.values));
		EXPECT_TRUE(areClose(sample.sketch.folded().run(), sample.values));
	}
}

TEST(Operators, EachHasASample)
{
	std::set<std::string> used;

	for (const Sample &sample : samples())
		for (const Graph::Node &node : sample.sketch.graph.nodes)
			used.insert(node.op);
	for (const OperatorInfo &info : operators())
		EXPECT_TRUE(used.contains(info.name)) << info.name;
}

TEST(Operators, AreListedInTheManual)
{
	std::ifstream file(OPERATORS_PAGE);
	const std::string page(std::istreambuf_iterator<char>(file), {});
	std::string table = "   * - Operator\n     - What is accepted\n";

	for (const OperatorInfo &info : operators())
		table += fmt::format("   * - {}\n     - {}\n", info.name, info.note);
	EXPECT_NE(page.find(table + "\n"), page.npos) << OPERATORS_PAGE " should have:\n" << table;
}

class Refusal : public testing::Test
{
protected:
	Sketch s;
	const std::string x = s.input({ 2, 3 });
};

TEST_F(Refusal, ListsEveryNodeInOneMessage)
{
	const std::string logarithm = s("Log", { x });
	const std::string huge = s("Mul", { s("Relu", { logarithm }), s.number(1e6) });

	s("Tanh", { s("Odd\33", { s("Relu", { huge }) }) }, { { "alpha", 1.0F } });
	s("Relu", { s.graph.outputs[0].name });
	s.graph.name = "net";
	EXPECT_ERROR(
		EOPNOTSUPP,
		"net: can't be compiled:\n"
		"  node 'Log0' (Log): the engine has no such operation, so its inputs must be "
		"constant\n"
		"  node 'Mul2' (Mul): a constant has a magnitude of 1e+06, and float16 ends at "
		"65504\n"
		"  node 'Odd\\x1b4' (Odd\\x1b): this operator is not supported\n"
		"  node 'Tanh5' (Tanh): the attribute 'alpha' is not supported\n"
		"  Of the nodes after those, 1 could be checked only",
		s.layers());
}

TEST_F(Refusal, OfWhatAnOperatorCantDo)
{
	s("Gelu", { x }, { { "approximate", "fast" } });
	EXPECT_ERROR(EOPNOTSUPP, "approximate 'fast' is not supported", s.layers());
	s("Softmax", { x }, { { "axis", {} } });
	EXPECT_ERROR(EOPNOTSUPP, "'axis' is of a kind that is not supported", s.layers());
	s("Relu", { x, x });
	EXPECT_ERROR(EOPNOTSUPP, "input 1 ('x0') is not supported", s.layers());
	s("Pow", { x, x });
	EXPECT_ERROR(EOPNOTSUPP, "its exponent must be constant", s.layers());
	s("Greater", { x, x });
	EXPECT_ERROR(EOPNOTSUPP, "floats can be compared at run time only", s.layers());
	s("Relu", { x });
	s.graph.nodes.back().domain = "com.example";
	EXPECT_ERROR(EOPNOTSUPP, "the domain 'com.example'", s.layers());
	s.graph.opset = 6;
	EXPECT_ERROR(EOPNOTSUPP, "opset 6 is not supported", s.layers());
}

TEST_F(Refusal, OfIntegerArithmetic)
{
	const std::string bytes = s.input({ 3 }, { 1, 2, 3 }, DataType::Uint8);

	s("Add", { bytes, bytes });
	EXPECT_ERROR(EOPNOTSUPP, "computes in uint8", s.layers());
	s("Cast", { x }, { { "to", 2 } });
	EXPECT_ERROR(EOPNOTSUPP, "a cast from float32 to uint8 rounds or wraps", s.layers());
	s("Cast", { s("Transpose", { s("QuantizeLinear", { x, s.number(1) }) }) }, { { "to", 1 } });
	EXPECT_ERROR(EOPNOTSUPP, "it needs the rounding of QuantizeLinear", s.layers());
}

TEST_F(Refusal, OfOtherTypesAtTheEdges)
{
	s("Shape", { x });
	EXPECT_ERROR(EOPNOTSUPP, "(Shape): the output 'Shape0' is int64", s.layers());
	s("Cast", { s.input({ 1 }, { 1 }, DataType::Int64) }, { { "to", 1 } });
	EXPECT_ERROR(EOPNOTSUPP, "(Cast): its input 'x1' is int64", s.layers());
}

TEST_F(Refusal, OfAnInvalidGraph)
{
	s("Add", { x, s.floats({ 2 }) });
	EXPECT_ERROR(EINVAL, "(Add): the shapes 2x3 and 2 don't broadcast", s.layers());
	s("Softmax", { x }, { { "axis", 1.0F } });
	EXPECT_ERROR(EINVAL, "the attribute 'axis' has the wrong type", s.layers());
	s("Relu", { "nowhere" });
	EXPECT_ERROR(EINVAL, "reads 'nowhere', which nothing before it gives", s.layers());
}

TEST_F(Refusal, BeyondTheLimits)
{
	const auto zeros = [&](const Dims &dims) {
		return s("ConstantOfShape", { s.integers(dims) });
	};

	zeros(Dims(9, 1));
	EXPECT_ERROR(E2BIG, "9 axes, and the limit is 8", s.layers());
	zeros({ 1 << 16, 1 << 16 });
	EXPECT_ERROR(E2BIG, "limit of 2^31 elements", s.layers());
	s("Sin", { zeros({ 1 << 15, 1 << 15 }) });
	EXPECT_ERROR(E2BIG, "limit of 256 MiB", s.layers());
	s("MatMul", { zeros({ 1024, 1024 }), zeros({ 1024, 1024 }) });
	EXPECT_ERROR(E2BIG, " steps", s.layers());
	s("Tile", { x, s.integers({ 1, 5000 }) });
	EXPECT_ERROR(E2BIG, "4096 pieces", s.layers());
}

TEST(Shapes, AreAskedForByInputAndAxis)
{
	Sketch s;
	const auto withShape = [&](const char *name, const Dims &dims) {
		return simplify(s.graph, { .shapes = { { name, dims } } });
	};

	s.graph.inputs = { { "a", DataType::Float32, { -1, 3 }, { "batch", "" } },
			   { "b", DataType::Float32, { -1, 1 }, { "batch", "" } } };
	s("Add", { "a", "b" });
	EXPECT_ERROR(EINVAL, "input 'b' has no fixed size on axis 0 (batch); give --shape b=?x1",
		     s.layers());
	EXPECT_EQ(withShape("a", { 5, 3 }).inputs[1].about.dims, Dims({ 5, 1 }));
	EXPECT_ERROR(EINVAL, "input 'a' is ?x3, and can't have the shape 5x4",
		     withShape("a", { 5, 4 }));
	EXPECT_ERROR(EINVAL, "the inputs are 'a', 'b'", withShape("c", { 5 }));
}

TEST(Survey, GoesOnPastARefusedNode)
{
	Sketch s;
	const std::string ids = s.input({ 5 }, { 0, 0, 0, 0, 0 }, DataType::Int64);
	const std::string unknown = s(
		"Mystery",
		{ s("MatMul", { s("Gather", { s.floats({ 9, 4 }), ids }), s.floats({ 4, 3 }) }) });

	s("Shape", { ids });
	s("Relu", { unknown });

	const std::vector<Verdict> verdicts = survey(s.graph);
	EXPECT_NE(verdicts[0].refusal, "");
	EXPECT_EQ(verdicts[0].results.at(0).dims, Dims({ 5, 4 }));
	EXPECT_EQ(verdicts[1].refusal, "");
	EXPECT_EQ(verdicts[1].multiplyAdds, 5 * 4 * 3);
	EXPECT_TRUE(verdicts[3].folded);
	EXPECT_EQ(verdicts[4].refusal, "the shape of 'Mystery2' is not known");

	const Graph::Value known = { unknown, DataType::Float32, { 7 } };
	EXPECT_EQ(survey(s.graph, {}, { &known, 1 })[4].refusal, "");
}

TEST(Survey, RefusesAMaskWhoseSoftmaxIsRefused)
{
	Sketch s;

	s("Softmax", { s("Add", { s.input({ 2 }), s.floats({ 2 }, { 0, -1e9 }) }) });
	EXPECT_EQ(survey(s.graph)[0].refusal, "");
	s.graph.nodes[1].domain = "other";
	EXPECT_NE(survey(s.graph)[0].refusal, "");
}

} // namespace

} // namespace ane::compiler::front
