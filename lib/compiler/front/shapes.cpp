// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "shapes.h"

#include <ane/text.h>

#include "axes.h"

#include <algorithm>

namespace ane::compiler::front
{

namespace
{

std::string axisName(const Graph::Value &value, size_t axis)
{
	return axis < value.axisNames.size() ? value.axisNames[axis] : "";
}

void append(std::string &list, const std::string &item, const char *separator = ", ")
{
	list += (list.empty() ? "" : separator) + item;
}

} // namespace

Shapes::Shapes(const Graph &graph, const std::map<std::string, Dims> &given) : given_(given)
{
	for (const auto &[name, dims] : given) {
		const auto input = std::ranges::find(graph.inputs, name, &Graph::Value::name);

		if (input != graph.inputs.end()) {
			learn(*input, dims);
			continue;
		}

		std::string names;
		for (const Graph::Value &other : graph.inputs)
			append(names, "'" + printable(other.name) + "'");
		invalid("a shape is given for '{}', but the inputs are {}", printable(name),
			names.empty() ? "none" : names);
	}
}

void Shapes::learn(const Graph::Value &input, const Dims &dims)
{
	const auto fits = [](int64_t fixed, int64_t size) { return fixed < 0 || fixed == size; };

	if (std::ranges::any_of(dims, [](int64_t size) { return size < 0; }) ||
	    (input.ranked && !std::ranges::equal(input.dims, dims, fits)))
		invalid("input '{}' is {}, and can't have the shape {}", printable(input.name),
			toString(input.dims), toString(dims));
	for (size_t axis = 0; axis < dims.size(); axis++) {
		const std::string name = axisName(input, axis);

		if (!name.empty() && sizes_.emplace(name, dims[axis]).first->second != dims[axis])
			invalid("the axis '{}' is given as both {} and {}", printable(name),
				sizes_[name], dims[axis]);
	}
}

Dims Shapes::filledIn(const Graph::Value &value) const
{
	Dims dims = value.dims;

	for (size_t axis = 0; axis < dims.size(); axis++) {
		const auto found = sizes_.find(axisName(value, axis));

		if (dims[axis] < 0)
			dims[axis] = found != sizes_.end() ? found->second : -1;
	}
	return dims;
}

std::optional<Dims> Shapes::of(const Graph::Value &value) const
{
	if (const auto found = given_.find(value.name); found != given_.end())
		return found->second;

	Dims dims = filledIn(value);
	if (!value.ranked || std::ranges::count(dims, -1))
		return {};
	return dims;
}

void Shapes::requireAll(const Graph &graph) const
{
	std::string lines;

	for (const Graph::Value &input : graph.inputs) {
		if (of(input))
			continue;

		const Dims dims = filledIn(input);
		const std::string name = printable(input.name);
		std::string axes;

		for (size_t axis = 0; axis < dims.size(); axis++) {
			const std::string called = printable(axisName(input, axis));

			if (dims[axis] < 0)
				append(axes,
				       fmt::format("axis {}{}", axis,
						   called.empty() ? "" : " (" + called + ")"));
		}
		append(lines,
		       input.ranked
			       ? fmt::format("input '{0}' has no fixed size on {1}; give --shape "
					     "{0}={2}, with a size for each ?",
					     name, axes, toString(dims))
			       : fmt::format("input '{0}' has no shape; give it in the manner of "
					     "--shape {0}=1x3x224x224",
					     name),
		       "\n  ");
	}
	if (!lines.empty())
		invalid("{}", lines);
}

} // namespace ane::compiler::front
