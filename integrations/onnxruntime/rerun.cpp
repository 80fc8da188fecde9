// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "rerun.h"

#include "writer.h"

namespace ane::ort
{

std::vector<std::string> namesOf(const std::vector<Graph::Value> &values)
{
	std::vector<std::string> names;

	names.reserve(values.size());
	for (const Graph::Value &value : values)
		names.push_back(value.name);
	return names;
}

// A process has one environment, so this is another reference to the caller's.
Rerun::Rerun(Graph graph)
	: inputs_(namesOf(graph.inputs)), outputs_(namesOf(graph.outputs)),
	  environment_(get<OrtEnv *>(CreateEnv, ORT_LOGGING_LEVEL_WARNING, providerName))
{
	const Owned<OrtSessionOptions, ReleaseSessionOptions> options(
		get<OrtSessionOptions *>(CreateSessionOptions));

	// What a file says of its inner shapes may be wrong.
	for (auto *values : { &graph.inputs, &graph.outputs })
		for (Graph::Value &value : *values)
			value.ranked = false;

	const std::string file = writeOnnx(graph);
	// A model may have many groups, and they should not each keep threads and memory.
	SetIntraOpNumThreads(options.get(), 1);
	DisableCpuMemArena(options.get());
	session_.reset(get<OrtSession *>(CreateSessionFromArray, environment_.get(), file.data(),
					 file.size(), options.get()));
}

std::vector<Rerun::Result> Rerun::run(std::span<const OrtValue *const> inputs) const
{
	std::vector<OrtValue *> outputs(outputs_.size());

	Run(session_.get(), nullptr, pointersTo(inputs_).data(), inputs.data(), inputs.size(),
	    pointersTo(outputs_).data(), outputs.size(), outputs.data());
	return { outputs.begin(), outputs.end() };
}

} // namespace ane::ort
