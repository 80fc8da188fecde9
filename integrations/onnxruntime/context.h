// SPDX-License-Identifier: GPL-2.0-only OR MIT
// EPContext nodes, in which ONNX Runtime saves compiled groups. Ours hold the group's source beside
// its model, so they serve for other sizes, the other chip, and values that need the CPU.
#pragma once

#include "piece.h"

namespace ane::ort
{

std::string encodeContext(const Piece &piece);
/// The model is left out unless it is for @p target.
Piece decodeContext(const std::string &bytes, Generation target, const std::string &name);

/// Moves the bytes out of a node that this provider made. Any other node has none.
std::optional<std::string> takeContext(Graph::Node &node);

OrtNode *makeContextNode(const char *name, const std::string &bytes,
			 const std::vector<std::string> &inputs,
			 const std::vector<std::string> &outputs);

} // namespace ane::ort
