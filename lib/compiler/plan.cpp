// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "plan.h"

#include <ane/text.h>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace ane::compiler
{

std::string toString(const Plan &plan)
{
	constexpr std::array<std::string_view, std::variant_size_v<Step>> names{
		"copy",      "turn",   "convolve", "linear", "product", "attention", "softmax",
		"normalise", "reduce", "binary",   "affine", "scalar",  "max pool",  "upsample",
	};
	constexpr std::array kinds{ "scratch", "input", "output", "constant", "spill" };
	std::string text;

	for (const Plan::Stage &stage : plan.stages) {
		text += stage.layer.about.kind + ":\n";
		for (const Step &step : stage.steps) {
			text += fmt::format("  {}", names.at(step.index()));
			forEachBlock(step, [&](const Block &block) {
				text += fmt::format(" {}{}+{}[{} by {},{},{}]",
						    kinds.at(plan.buffers[block.buffer].kind),
						    block.buffer, block.offset,
						    ane::toString(block.shape), block.batch,
						    block.plane, block.row);
			});
			text += '\n';
		}
	}
	return text;
}

void failIn(const std::vector<std::string> &nodes, const std::string &kind, const Error &error)
{
	fail(error.code(), "{} ({}): {}", printable(fmt::format("{}", fmt::join(nodes, ", "))),
	     kind, error.what());
}

Model build(const Layers &layers, const std::string &name, const CompileOptions &options)
{
	return link(place(layers, options.plain), name, options);
}

} // namespace ane::compiler
