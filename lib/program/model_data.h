// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "model_parts.h"

namespace ane
{

struct ModelHandle {
	using Data = Model::Data;

	static Model wrap(std::shared_ptr<const Data> data) { return Model(std::move(data)); }
	static const Data &dataOf(const Model &model) { return *model.data_; }
};

struct Model::Data {
	std::string name;
	ModelParts parts;
	/// These follow from the parts.
	std::vector<ModelTensor> inputs;
	std::vector<ModelTensor> outputs;
	std::vector<ModelLayer> layers;
};

/// Throws E2BIG beyond the limits, and ENOEXEC for parts that don't fit. Afterwards every index is
/// good, and every placement and tile lies within its buffer.
void checkParts(const ModelParts &parts);

constexpr std::string_view manifestName = "manifest.json";

std::string encodeManifest(const ModelParts &parts);
/// All but the programs, whose number goes to @p programs. It does not call checkParts().
ModelParts parseManifest(std::string_view text, size_t &programs);

/// The same model, ending with the last task of a layer. It has only the programs that it runs.
ModelParts prefixOf(const ModelParts &parts, size_t layer);

} // namespace ane
