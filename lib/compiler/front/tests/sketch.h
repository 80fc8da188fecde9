// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "front/array.h"
#include "layers.h"

namespace ane::compiler::front
{

using Floats = std::vector<float>;
using Attributes = std::map<std::string, Attribute>;

/// A graph in the making. Each function gives the name of a new value, and the last node's result
/// is the output. A node is named as its result: Relu0, Add1 and so on.
class Sketch
{
public:
	Graph graph;

	/// Without values, these two get seeded ones from -1 to 1.
	std::string input(const Dims &dims, Floats values = {}, DataType type = DataType::Float32);
	std::string floats(const Dims &dims, Floats values = {}, DataType type = DataType::Float32);
	std::string number(float value) { return floats({}, { value }); }
	std::string integers(const Dims &values);
	std::string operator()(const std::string &op, const std::vector<std::string> &inputs,
			       const Attributes &attributes = {});

	Layers layers() const { return simplify(graph, {}); }
	/// Of the layers that are not Reshapes or Transposes, with commas between.
	std::string kinds() const;
	/// The output, from the layers.
	Reals run() const;
	/// The same graph with constants for inputs, which folds node by node and meets no rewrite.
	Sketch folded() const;

private:
	Constant constantOf(const Dims &dims, Floats values, DataType type);

	std::vector<Constant> feeds_;
	uint32_t seed_ = 1;
};

/// One use of an operator, and what the mathematics gives.
struct Sample {
	Sketch sketch;
	Dims dims;
	Reals values;
};

/// Between them they use every operator.
std::vector<Sample> samples();

/// As an ONNX file. The constant named @p external, if any, is said to be at @p location.
std::vector<std::byte> encodeOnnx(const Graph &graph, const std::string &external = "",
				  const std::string &location = "");

} // namespace ane::compiler::front
