// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/device.h>

#include <list>
#include <mutex>

#include "ggml.h"

namespace ane::whisper
{

/// One model's encoder on the engine, for any number of threads.
class Encoder
{
public:
	/// Loads it at its full length, so that a model that can't run is refused here.
	explicit Encoder(EncoderWeights weights);

	/// From bins x frames to frames / 2 rows of features. A failed run is tried once more.
	void encode(int64_t frames, int64_t bins, const float *mel, float *features);

private:
	/// whisper.cpp's audio_ctx may change with each call, and each length is its own model.
	static constexpr size_t mostLengths = 3;

	Model compile(int64_t frames) const;
	LoadedModel &loaded(int64_t frames);

	const EncoderWeights weights_;
	const Device device_;
	std::mutex mutex_;
	/// The latest first.
	std::list<LoadedModel> lengths_;
};

} // namespace ane::whisper
