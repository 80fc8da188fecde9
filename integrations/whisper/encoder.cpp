// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "encoder.h"

#include <ane/cache.h>

#include <fmt/format.h>

#include <algorithm>

#include "encoder_graph.h"
#include "report.h"

namespace ane::whisper
{
namespace
{

/// Of the weights as they are stored, so that finding a quantised model expands nothing.
Cache::Key keyOf(const Cache &cache, const Graph &graph, const EncoderWeights &weights)
{
	Cache::Key key = cache.key(graph);

	for (const auto &[name, tensor] : weights.tensors)
		key = cache.key({ as_bytes(std::span(key.words)), as_bytes(std::span(name)),
				  as_bytes(std::span(&tensor.type, 1)), tensor.bytes });
	return key;
}

} // namespace

Encoder::Encoder(EncoderWeights weights) : weights_(std::move(weights)), device_(Device::open())
{
	loaded(2 * weights_.positions);
	say("the encoder runs on: " + toString(device_.info()));
}

Model Encoder::compile(int64_t frames) const
{
	const CompileOptions options{ device_.info().generation.value_or(Generation::H13) };
	const Cache cache = Cache::forUser();
	Graph graph = encoderGraph(weights_, frames);

	const Cache::Result result = cache.get(keyOf(cache, graph, weights_), options, [&] {
		say(fmt::format("compiling the encoder for {} frames", frames));
		for (const auto &[name, tensor] : weights_.tensors)
			graph.constants[name] = tensor.constant();
		return ane::compile(graph, options);
	});
	if (!result.trouble.empty())
		say(result.trouble);
	return result.model;
}

LoadedModel &Encoder::loaded(int64_t frames)
{
	const auto found = std::ranges::find_if(lengths_, [&](LoadedModel &length) {
		return length.input(0).dims().back() == frames;
	});

	if (found != lengths_.end()) {
		lengths_.splice(lengths_.begin(), lengths_, found);
	} else {
		if (lengths_.size() == mostLengths)
			lengths_.pop_back();
		lengths_.push_front(device_.load(compile(frames)));
	}
	return lengths_.front();
}

void Encoder::encode(int64_t frames, int64_t bins, const float *mel, float *features)
{
	if (bins != weights_.bins || frames < 2 || frames % 2 || frames > 2 * weights_.positions)
		throw Error(
			EINVAL,
			fmt::format("whisper.cpp gave {} frames of {} bins, but the model takes "
				    "an even number up to {}, of {} bins",
				    frames, bins, 2 * weights_.positions, weights_.bins));

	const std::lock_guard lock(mutex_);
	LoadedModel &model = loaded(frames);

	model.input(0).write(std::span(mel, frames * bins));
	try {
		model.run();
	} catch (const Error &error) {
		say(fmt::format("trying the encoder once more, after: {}", error.what()));
		model.run();
	}
	model.output(0).read(std::span(features, frames / 2 * weights_.width));
}

} // namespace ane::whisper
