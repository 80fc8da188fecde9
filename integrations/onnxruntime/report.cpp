// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "report.h"

#include <ane/file.h>
#include <ane/text.h>

#include <fmt/format.h>

namespace ane::ort
{

void Report::add(const Graph &graph, const Plan &plan)
{
	const OrtLoggingLevel level =
		session_.settings.cpuAllowed ? ORT_LOGGING_LEVEL_INFO : ORT_LOGGING_LEVEL_WARNING;
	std::map<uint32_t, uint32_t> numbers;

	for (size_t i = 0; i < plan.size(); i++) {
		const Graph::Node &node = graph.nodes[i];
		const Place &place = plan[i];

		if (node.domain == takenDomain)
			continue;

		const std::string made = node.outputs.empty() ? "" : node.outputs[0];
		const std::string name = printable(node.name.empty() ? made : node.name);
		std::string group = "cpu";

		if (!place.group)
			log(session_.logger, level,
			    fmt::format("'{}' ({}) stays on the CPU: {}", name, printable(node.op),
					printable(place.reason)));
		else if (numbers.emplace(*place.group, groups_).second)
			groups_++;
		if (place.group)
			group = std::to_string(numbers[*place.group]);
		if (session_.settings.report.empty())
			continue;

		const size_t line =
			lineOfNode_.emplace(node.name + made, lines_.size()).first->second;
		lines_.resize(lineOfNode_.size());
		lines_[line] = fmt::format("{}\t{}\t{}\t{}\t{}\n", name, printable(node.op), group,
					   place.multiplyAdds, printable(place.reason));
	}
	write();
}

void Report::write() const
{
	if (session_.settings.report.empty())
		return;

	std::string text;
	for (const std::string &line : lines_)
		text += line;

	OutputFile file(session_.settings.report);
	file.write(std::as_bytes(std::span(text)));
	file.commit();
}

} // namespace ane::ort
