// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The engine in software, with the programs and tensors that it runs on.
#pragma once

#include <ane/engine.h>
#include <ane/task.h>

namespace ane::datapath
{

/// Runs a program on a fresh engine with buffers of its own, from dense inputs to dense outputs.
ANE_EXPORT std::vector<Array> simulate(const Program &program, std::span<const Array> inputs,
				       Values values = Values::Checked);

} // namespace ane::datapath
