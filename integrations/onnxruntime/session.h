// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "ort.h"

#include <ane/cache.h>
#include <ane/device.h>

#include <atomic>

namespace ane::ort
{

/// The provider's options, and those of ONNX Runtime's own that it follows.
struct Settings {
	explicit Settings(const OrtSessionOptions *options);

	/// A job takes about 50 us from call to return, in which a core does about this many.
	uint64_t minMultiplyAdds = 1 << 20;
	uint64_t maxShapes = 8;
	std::string report;
	bool cpuAllowed = true;
	bool savingContext = false;
};

/// Totals for the process, in the order of onnxruntime_ep_ane.Statistics.
enum class Counter {
	EngineRuns,
	CpuRuns,
	MultiplyAdds,
	Compiled,
	FromCache,
	Count
};

extern std::array<std::atomic<uint64_t>, static_cast<size_t>(Counter::Count)> counters;

inline void count(Counter counter, uint64_t amount = 1)
{
	counters[static_cast<size_t>(counter)] += amount;
}

/// What the groups of one session share. Any thread may use it.
class Session
{
public:
	Session(Settings given, const OrtLogger *log);

	/// Through the cache, in which @p source stands for the graph.
	Model compile(const Graph &graph, const Cache::Key &source) const;

	const Settings settings;
	const OrtLogger *const logger;
	const Device device;
	const Generation target;
	const Cache cache;

private:
	mutable std::atomic_flag warned_;
};

} // namespace ane::ort
