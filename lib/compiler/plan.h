// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "model_parts.h"
#include "steps.h"

namespace ane::compiler
{

/// Steps on buffers that have a size and as yet no address. Each byte is written once.
struct Plan {
	struct Buffer {
		enum Kind {
			Scratch,
			Input,
			Output,
			Constant,
			Spill
		} kind = Scratch;
		uint64_t size = 0;
		/// A constant's: fills in bytes that start as zeros.
		std::function<void(std::span<std::byte>)> write{};
	};

	/// A layer that needs any steps. Its work holds only what the source asks for.
	struct Stage {
		ModelParts::Layer layer;
		std::vector<Step> steps;
	};

	/// Placements name these.
	std::vector<Buffer> buffers;
	std::vector<Stage> stages;
	std::vector<ModelParts::Port> inputs;
	std::vector<ModelParts::Port> outputs;
};

/// Gives each tensor a layout, and each layer its steps. The plan reads @p layers' weights.
Plan place(const Layers &layers, const std::set<std::string> &plain);

/// Makes the tasks, cuts them into programs, and gives each buffer an address.
Model link(Plan plan, const std::string &name, const CompileOptions &options);

/// Throws @p error again, saying which layer met it.
[[noreturn]] void failIn(const std::vector<std::string> &nodes, const std::string &kind,
			 const Error &error);

/// A line for each step.
std::string toString(const Plan &plan);

/// Calls @p visit with each block that the step names, the result last.
template <typename AnyStep, typename Visit>
void forEachBlock(AnyStep &step, const Visit &visit)
{
	std::visit(
		[&](auto &one) {
			if constexpr (requires { one.x; }) {
				visit(one.x);
				if constexpr (requires { one.factors; })
					visit(one.factors);
			} else if constexpr (requires { one.a; }) {
				visit(one.a);
				visit(one.b);
			} else {
				visit(one.q);
				visit(one.k);
				visit(one.v);
			}
			visit(one.y);
		},
		step);
}

} // namespace ane::compiler
