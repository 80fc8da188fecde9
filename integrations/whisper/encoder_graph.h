// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "ggml.h"

namespace ane::whisper
{

/// From a spectrogram of 1 x bins x frames to frames / 2 rows of features. It reads the tensors by
/// their names in the file, and does not hold them.
Graph encoderGraph(const EncoderWeights &weights, int64_t frames);

} // namespace ane::whisper
