// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/graph.h>
#include <ane/model.h>

#include <functional>
#include <set>

namespace ane
{

struct CompileOptions {
	Generation target = Generation::H13;
	/// Whole shapes, by the input's name. They fix dynamic axes, and must fit the others.
	std::map<std::string, Dims> shapes{};
	/// Inputs and outputs that lie in the engine's memory in row-major order, with each row
	/// padded to 64 bytes. Two of one shape can then be bound to each other. Any other tensor
	/// lies as suits the model.
	std::set<std::string> plain{};
	/// Called now and then with the share of the work that is done. It may throw, to stop.
	std::function<void(double done)> progress{};
};

/// Throws EOPNOTSUPP, listing every node that can't be compiled with its operator and the reason;
/// EINVAL for a graph that is not valid or lacks a shape; and E2BIG beyond the limits.
ANE_EXPORT Model compile(const Graph &graph, const CompileOptions &options = {});
ANE_EXPORT Model compile(const std::string &onnxPath, const CompileOptions &options = {});

/// What compile() would make of one node.
struct Verdict {
	/// Why it would be refused, or empty.
	std::string refusal;
	/// Its results follow from constants and shapes alone, and it costs nothing at run time.
	bool folded = false;
	uint64_t multiplyAdds = 0;
	/// Those of its outputs whose shapes are known, even if it is refused.
	std::vector<Graph::Value> results{};
};

/// One for each node. The outputs of a node that is refused count as further inputs, if their
/// shapes can be told or @p known has them; a node that reads any other is refused too.
ANE_EXPORT std::vector<Verdict> survey(const Graph &graph, const CompileOptions &options = {},
				       std::span<const Graph::Value> known = {});

/// A row of the compiler's table.
struct OperatorInfo {
	std::string name;
	/// What it accepts, for the manual.
	std::string note;
};

ANE_EXPORT std::vector<OperatorInfo> operators();

/// Differs between any two builds that may compile a graph differently.
ANE_EXPORT std::string compilerVersion();

} // namespace ane
