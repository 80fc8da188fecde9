// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "node.h"

#include <ane/text.h>

#include <algorithm>

namespace ane::compiler::front
{

using ane::toString;

Node::Node(Builder &builder, const Graph::Node &node, int64_t version,
	   std::vector<const Value *> inputs, std::vector<bool> wanted)
	: b(builder), opset(version), outputs(wanted.size()), node_(node),
	  inputs_(std::move(inputs)), wanted_(std::move(wanted))
{
	if (has(0))
		type = input(0).type;
}

bool Node::folds() const
{
	return std::ranges::all_of(inputs_, [](const Value *x) { return !x || x->constant; });
}

const Value &Node::input(size_t index) const
{
	if (!has(index))
		invalid("input {} is missing", index);
	return *inputs_[index];
}

const Value &Node::real(size_t index) const
{
	const Value &value = input(index);

	if (!isFloat(value.type))
		refuse("it computes in {}, and the engine has no integer arithmetic",
		       toString(value.type));
	return value;
}

const Value &Node::real(size_t index, size_t rank) const
{
	if (input(index).rank() < rank)
		invalid("input {} is {}, and needs {} axes or more", index,
			toString(input(index).dims), rank);
	return real(index);
}

const Array &Node::constant(size_t index, std::string_view what) const
{
	const Value &value = input(index);

	if (!value.constant)
		refuse("its {} must be constant, and '{}' is known only at run time", what,
		       printable(node_.inputs[index]));
	return *value.constant;
}

Dims Node::integers(size_t index, std::string_view what) const
{
	const Array &array = constant(index, what);

	if (isFloat(array.type))
		invalid("its {} must be of an integer type, not {}", what, toString(array.type));
	return b.store.integers(array);
}

double Node::number(size_t index, std::string_view what) const
{
	const Array &array = constant(index, what);

	if (array.count() != 1)
		invalid("its {} must be one number, not {}", what, toString(array.dims));
	return array.at(0);
}

const Dims &Node::elementwise()
{
	Dims dims = input(0).dims;

	for (const Value *value : inputs_)
		if (value)
			dims = broadcast(dims, value->dims);
	countOf(dims);
	return expected.emplace(dims);
}

void Node::requireConstants() const
{
	if (!folds())
		refuse("the engine has no such operation, so its inputs must be constant");
}

const Attribute *Node::attribute(const char *name) const
{
	const auto found = node_.attributes.find(name);

	return found != node_.attributes.end() ? &found->second : nullptr;
}

template <typename Kind>
const Kind *Node::attributeAs(const char *name) const
{
	const Attribute *found = attribute(name);

	if (found && !std::holds_alternative<Kind>(*found))
		invalid("the attribute '{}' has the wrong type", name);
	return std::get_if<Kind>(found);
}

int64_t Node::integer(const char *name) const
{
	if (!attribute(name))
		invalid("the attribute '{}' is missing", name);
	return integer(name, 0);
}

int64_t Node::integer(const char *name, int64_t otherwise) const
{
	const auto *value = attributeAs<int64_t>(name);

	return value ? *value : otherwise;
}

float Node::number(const char *name, float otherwise) const
{
	const auto *value = attributeAs<float>(name);

	return value ? *value : otherwise;
}

Dims Node::integers(const char *name, const Dims &otherwise) const
{
	const auto *value = attributeAs<Dims>(name);

	return value ? *value : otherwise;
}

size_t Node::choice(const char *name, std::initializer_list<std::string_view> choices) const
{
	const auto *value = attributeAs<std::string>(name);

	if (!value)
		return 0;

	const auto *found = std::find(choices.begin(), choices.end(), *value);
	if (found == choices.end())
		refuse("{} '{}' is not supported", name, printable(*value));
	return found - choices.begin();
}

std::optional<Dims> Node::list(const char *name, size_t index) const
{
	if (!attribute(name))
		return has(index) ? std::optional(integers(index, name)) : std::nullopt;
	if (has(index))
		invalid("'{}' is both an attribute and an input", name);
	return integers(name, {});
}

void Node::give(size_t output, const Value &value)
{
	if (output < outputs.size())
		outputs[output] = value;
}

size_t axisOf(int64_t axis, size_t rank)
{
	const auto count = static_cast<int64_t>(rank);

	if (axis < -count || axis >= count)
		invalid("there is no axis {} among {}", axis, rank);
	return axis < 0 ? axis + count : axis;
}

int64_t indexOf(int64_t index, int64_t size)
{
	if (index < -size || index >= size)
		invalid("index {} is outside an axis of {}", index, size);
	return index < 0 ? index + size : index;
}

Dims axesOf(Dims axes, size_t rank)
{
	std::vector<bool> seen(rank);

	for (int64_t &axis : axes) {
		axis = axisOf(axis, rank);
		if (seen[axis])
			invalid("axis {} is named twice", axis);
		seen[axis] = true;
	}
	return axes;
}

Dims bounded(Dims values, int64_t least, std::string_view what)
{
	for (const int64_t value : values)
		if (value < least || value > mostElements)
			invalid("its {} can't be {}", what, value);
	return values;
}

} // namespace ane::compiler::front
