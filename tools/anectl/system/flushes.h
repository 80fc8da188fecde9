// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <optional>
#include <string>

namespace anectl
{

/// While this lives, fsync() returns only once the data is on the flash.
///
/// Asahi's NVMe driver puts off a flush that comes within a second of the last, and a reset in that
/// second would lose the record of what caused it.
class PromptFlushes
{
public:
	explicit PromptFlushes(
		std::string parameter = "/sys/module/nvme_apple/parameters/flush_interval");
	PromptFlushes(const PromptFlushes &) = delete;
	PromptFlushes &operator=(const PromptFlushes &) = delete;
	~PromptFlushes();

private:
	std::string parameter_;
	std::optional<std::string> before_;
};

} // namespace anectl
