// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace ane::datapath
{

/// One engine's threads: as many as the CPUs that it may use. They start with the first task that
/// is worth sharing, take no signals, and never touch the engine's Memory.
class Workers
{
public:
	using Work = std::function<void(size_t first, size_t end)>;

	Workers();
	Workers(const Workers &) = delete;
	Workers &operator=(const Workers &) = delete;
	~Workers();

	/// Calls @p work on ranges that make up all of @p count items, each of which takes about
	/// @p picoseconds. Passes on the first exception.
	template <typename Function>
	void share(size_t count, uint64_t picoseconds, Function &&work)
	{
		if (count < 2 || count * picoseconds < worthSharing)
			work(size_t{ 0 }, count);
		else
			spread(count, picoseconds, std::ref(work));
	}

private:
	struct Crew;

	/// Several times what it takes to wake a thread.
	static constexpr uint64_t worthSharing = 50'000'000;

	void spread(size_t count, uint64_t picoseconds, const Work &work);
	void forgetAfterFork();

	std::unique_ptr<Crew> crew_;
};

} // namespace ane::datapath
