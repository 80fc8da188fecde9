// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "plan.h"
#include "session.h"

namespace ane::ort
{

/// Says where each node runs and why, in the log and in the file that the settings name.
class Report
{
public:
	/// Throws if the file can't be written.
	explicit Report(const Session &session) : session_(session) { write(); }

	/// Each subgraph is offered by itself, and a graph may be offered again.
	void add(const Graph &graph, const Plan &plan);

private:
	void write() const;

	const Session &session_;
	std::vector<std::string> lines_;
	std::map<std::string, size_t> lineOfNode_;
	uint32_t groups_ = 0;
};

} // namespace ane::ort
