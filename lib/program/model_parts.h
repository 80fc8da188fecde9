// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/model.h>

#include <optional>

namespace ane
{

/// Where a dense tensor's halves lie in one of a model's buffers. The elements, in row-major
/// order, are those of an array with these axes, which need not be the tensor's own.
struct Placement {
	struct Axis {
		uint64_t size;
		/// In bytes.
		uint64_t stride;

		bool operator==(const Axis &) const = default;
	};

	uint32_t buffer = 0;
	uint64_t offset = 0;
	/// Outermost first, with none of size 1.
	std::vector<Axis> axes;

	bool operator==(const Placement &) const = default;
};

/// A model, open for change.
struct ModelParts {
	/// Each has a buffer to itself. What an input's elements leave of its buffer must be zeros.
	struct Port {
		ModelTensor tensor;
		Placement placement;
	};

	struct Binding {
		unsigned tile;
		uint32_t buffer;
		/// A multiple of 16384.
		uint64_t offset;
	};

	/// One job.
	struct Run {
		uint32_t program;
		/// One for each of the program's tiles.
		std::vector<Binding> bindings;
	};

	/// The layers' tasks, end to end, are the runs' tasks end to end. A layer may span runs.
	struct Layer {
		ModelLayer about;
		/// Holds from the layer's last task until a later layer reuses the memory.
		Placement result;
	};

	Generation generation = Generation::H13;
	/// Such as "ane 1.1.0".
	std::string compiler;
	/// No two are equal. A tile's size and role count, and its layout does not.
	std::vector<Program> programs;
	/// Sizes, in whole pages. Those that no port has are scratch, and hold nothing between one
	/// run of the model and the next.
	std::vector<uint64_t> buffers;
	std::vector<Port> inputs;
	std::vector<Port> outputs;
	std::vector<Run> runs;
	std::vector<Layer> layers;
};

/// Checks that the parts fit each other.
Model assemble(ModelParts parts, const std::string &name);
const ModelParts &partsOf(const Model &model);

} // namespace ane
