// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/compiler.h>

#include <optional>

namespace ane::compiler::front
{

/// The sizes that CompileOptions::shapes gives to a graph's dynamic axes.
class Shapes
{
public:
	/// Throws EINVAL if a shape is for no input, or contradicts the graph.
	Shapes(const Graph &graph, const std::map<std::string, Dims> &given);

	/// Of an input, or of another value whose axes have the same names.
	std::optional<Dims> of(const Graph::Value &value) const;
	/// Throws EINVAL, naming every input and axis that has no size.
	void requireAll(const Graph &graph) const;

private:
	void learn(const Graph::Value &input, const Dims &dims);
	/// With -1 for what is not known.
	Dims filledIn(const Graph::Value &value) const;

	const std::map<std::string, Dims> &given_;
	std::map<std::string, int64_t> sizes_;
};

} // namespace ane::compiler::front
