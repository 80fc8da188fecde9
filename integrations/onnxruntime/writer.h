// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/graph.h>

namespace ane::ort
{

/// An ONNX file with the weights in it. E2BIG beyond the 2 GiB that one can have.
std::string writeOnnx(const Graph &graph);

} // namespace ane::ort
