// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "ort.h"

namespace ane::ort
{

std::vector<std::string> namesOf(const std::vector<Graph::Value> &values);

/// A group in a session of its own on ONNX Runtime's CPU provider, for the calls that the engine
/// can't answer. Any thread may run it.
class Rerun
{
public:
	using Result = Owned<OrtValue, ReleaseValue>;

	explicit Rerun(Graph graph);

	/// In the graph's order.
	std::vector<Result> run(std::span<const OrtValue *const> inputs) const;

private:
	std::vector<std::string> inputs_;
	std::vector<std::string> outputs_;
	Owned<OrtEnv, ReleaseEnv> environment_;
	Owned<OrtSession, ReleaseSession> session_;
};

} // namespace ane::ort
