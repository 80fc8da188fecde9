// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <chrono>

namespace anectl
{

/// Keeps a machine that died soon after the engine was enabled from trying again at each boot.
///
/// Construction puts a file on the disk. Destruction starts a process that removes it after
/// the delay, or when it gets SIGTERM, as every process does in a clean shutdown.
/// An exception means that the engine was not tried, so an earlier crash stays on record.
class BootGuard
{
public:
	static constexpr const char *folder = "/var/lib/ane";
	static constexpr const char *path = "/var/lib/ane/boot-guard";
	static constexpr std::chrono::seconds defaultDelay{ 120 };

	explicit BootGuard(std::chrono::seconds delay);
	BootGuard(const BootGuard &) = delete;
	BootGuard &operator=(const BootGuard &) = delete;
	~BootGuard();

	/// Whether an earlier boot left the file behind.
	static bool tripped();

private:
	std::chrono::seconds delay_;
	bool wasTripped_ = tripped();
};

} // namespace anectl
