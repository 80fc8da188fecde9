// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "session.h"

#include <ane/text.h>

#include <charconv>

#include <fmt/format.h>

namespace ane::ort
{

namespace
{

constexpr std::string_view prefix = "ep.aneexecutionprovider.";

std::map<std::string, std::string> entriesOf(const OrtSessionOptions *options)
{
	const Owned<OrtKeyValuePairs, ReleaseKeyValuePairs> pairs(
		get<OrtKeyValuePairs *>(GetSessionOptionsConfigEntries, options));
	std::map<std::string, std::string> entries;
	const char *const *keys = nullptr;
	const char *const *values = nullptr;
	size_t count = 0;

	GetKeyValuePairs(pairs.get(), &keys, &values, &count);
	for (size_t i = 0; i < count; i++)
		entries[keys[i]] = values[i];
	return entries;
}

uint64_t number(std::string_view key, const std::string &text, uint64_t least, uint64_t most)
{
	uint64_t value = 0;
	const auto parsed = std::from_chars(text.data(), text.data() + text.size(), value);

	if (parsed.ec != std::errc() || *parsed.ptr || value < least || value > most)
		throw Error(
			EINVAL,
			fmt::format("{}'s option {} is '{}', but must be a number from {} to {}",
				    providerName, key, printable(text), least, most));
	return value;
}

} // namespace

std::array<std::atomic<uint64_t>, static_cast<size_t>(Counter::Count)> counters;

Settings::Settings(const OrtSessionOptions *options)
{
	std::map<std::string, std::string> entries = entriesOf(options);

	cpuAllowed = entries["session.disable_cpu_ep_fallback"] != "1";
	savingContext = entries["ep.context_enable"] == "1";
	if (!cpuAllowed)
		minMultiplyAdds = 0;

	for (const auto &[name, value] : entries) {
		if (!name.starts_with(prefix))
			continue;

		const std::string key = name.substr(prefix.size());
		if (key == "min_multiply_adds")
			minMultiplyAdds = number(key, value, 0, 1ULL << 60);
		else if (key == "max_shapes")
			maxShapes = number(key, value, 1, 1024);
		else if (key == "report")
			report = value;
		else
			throw Error(EINVAL, fmt::format("{} has no option '{}'. It has max_shapes, "
							"min_multiply_adds and report",
							providerName, printable(key)));
	}
}

Session::Session(Settings given, const OrtLogger *log)
	: settings(std::move(given)), logger(log), device(Device::open()),
	  target(device.info().generation.value_or(Generation::H13)), cache(Cache::forUser())
{
}

Model Session::compile(const Graph &graph, const Cache::Key &source) const
{
	const CompileOptions options = { .target = target };
	const Cache::Result result =
		cache.get(source, options, [&] { return ane::compile(graph, options); });

	count(result.found ? Counter::FromCache : Counter::Compiled);
	if (!result.trouble.empty() && !warned_.test_and_set())
		log(logger, ORT_LOGGING_LEVEL_WARNING,
		    "the compiled model can't be kept for the next time: " + result.trouble);
	return result.model;
}

} // namespace ane::ort
