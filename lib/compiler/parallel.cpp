// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "parallel.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace ane::compiler
{

void inParallel(size_t count, size_t bytes, const std::function<void(size_t)> &work,
		const std::function<void()> &between)
{
	constexpr size_t bytesForAThread = 2 << 20;
	const size_t threads = std::min<size_t>(
		{ count, bytes / bytesForAThread, std::thread::hardware_concurrency() });
	std::atomic<size_t> next = 0;
	const auto take = [&](bool caller) {
		try {
			for (size_t index = next++; index < count; index = next++) {
				work(index);
				if (caller && between)
					between();
			}
		} catch (...) {
			next = count;
			throw;
		}
	};
	std::vector<std::future<void>> others;

	for (size_t i = 1; i < threads; i++)
		others.push_back(
			std::async(std::launch::async | std::launch::deferred, take, false));
	take(true);
	for (std::future<void> &other : others)
		other.get();
}

} // namespace ane::compiler
