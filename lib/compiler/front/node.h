// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "builder.h"

namespace ane::compiler::front
{

/// One node of the graph, as the function that lowers it sees it. Whatever is wrong is thrown.
class Node
{
public:
	/// An input that is left out is null. @p wanted says which outputs something reads.
	Node(Builder &builder, const Graph::Node &node, int64_t version,
	     std::vector<const Value *> inputs, std::vector<bool> wanted);

	Builder &b;
	const int64_t opset;

	/// The type of the first output, and of the others that are floats. It starts as that of
	/// the first input.
	DataType type = DataType::Float32;
	/// The first output's shape, if it is known ahead of a refusal.
	std::optional<Dims> expected;
	/// The outputs after the first, as they are given.
	std::vector<std::optional<Value>> outputs;

	size_t inputCount() const { return inputs_.size(); }
	bool has(size_t index) const { return index < inputs_.size() && inputs_[index]; }
	/// Whether all inputs are constants.
	bool folds() const;

	const Value &input(size_t index) const;
	/// One of a float type.
	const Value &real(size_t index) const;
	/// One of at least @p rank axes.
	const Value &real(size_t index, size_t rank) const;
	/// One that is a constant. @p what names it in the refusal.
	const Array &constant(size_t index, std::string_view what) const;
	Dims integers(size_t index, std::string_view what) const;
	/// A constant with one element.
	double number(size_t index, std::string_view what) const;

	/// Expects the shape that all inputs broadcast to, and returns it.
	const Dims &elementwise();
	/// Refuses the node unless it folds().
	void requireConstants() const;

	const Attribute *attribute(const char *name) const;
	int64_t integer(const char *name) const;
	int64_t integer(const char *name, int64_t otherwise) const;
	float number(const char *name, float otherwise) const;
	Dims integers(const char *name, const Dims &otherwise) const;
	/// The index among @p choices, of which the first is the default.
	size_t choice(const char *name, std::initializer_list<std::string_view> choices) const;
	/// A list that is an attribute in older opsets, and an input in newer ones.
	std::optional<Dims> list(const char *name, size_t index) const;

	bool wants(size_t output) const { return output < wanted_.size() && wanted_[output]; }
	void give(size_t output, const Value &value);

private:
	template <typename Kind>
	const Kind *attributeAs(const char *name) const;

	const Graph::Node &node_;
	std::vector<const Value *> inputs_;
	std::vector<bool> wanted_;
};

/// From ONNX's axis or index, which counts from the end if it is negative.
size_t axisOf(int64_t axis, size_t rank);
int64_t indexOf(int64_t index, int64_t size);
/// The same for a list, in which none may come twice.
Dims axesOf(Dims axes, size_t rank);
/// Throws unless each is from @p least to 2^31.
Dims bounded(Dims values, int64_t least, std::string_view what);

/// A row of the compiler's table.
struct Operator {
	const char *name;
	size_t mostInputs;
	/// Those that it knows, with spaces between. Any other is refused.
	std::string_view attributes;
	/// Infers the shape, and folds or adds layers. Returns the first output.
	Value (*lower)(Node &node);
	/// Null for an operator that is always refused, and is here to tell its shapes.
	const char *note;
};

constexpr size_t anyNumber = SIZE_MAX;

/// The table, by subject.
std::span<const Operator> arithmeticOperators();
std::span<const Operator> constantOperators();
std::span<const Operator> indexOperators();
std::span<const Operator> logicOperators();
std::span<const Operator> matrixOperators();
std::span<const Operator> quantiseOperators();
std::span<const Operator> reduceOperators();
std::span<const Operator> resizeOperators();
std::span<const Operator> shapeOperators();
std::span<const Operator> windowOperators();

/// The row of a node. Throws unless there is one that knows all its attributes and inputs.
const Operator &operatorOf(const Graph::Node &node);

} // namespace ane::compiler::front
