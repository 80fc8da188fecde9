// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Matching the files of -i and -o to the tensors of a program or a model.
#pragma once

#include <ane/model.h>

namespace anectl
{

/// Each argument is FILE or NAME=FILE. Unnamed files fill the tensors that are left, in order.
std::vector<ane::Array> readInputs(const ane::Program &program,
				   const std::vector<std::string> &arguments,
				   ane::Values values = ane::Values::Checked);
/// The values are as the files have them, and are not checked.
std::vector<ane::DenseArray> readInputs(const ane::Model &model,
					const std::vector<std::string> &arguments);

/// A path for each output, no two of them the same file.
std::vector<std::string> outputPaths(const ane::Program &program,
				     const std::vector<std::string> &arguments);
std::vector<std::string> outputPaths(const ane::Model &model,
				     const std::vector<std::string> &arguments);

/// Whether writing to one path would replace the regular file at the other.
bool sameFile(const std::string &first, const std::string &second);

} // namespace anectl
