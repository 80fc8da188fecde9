// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include <curl/curl.h>

namespace anectl
{

/// A file on a web server, read by range requests.
class RemoteFile
{
public:
	explicit RemoteFile(const std::string &url);

	uint64_t size() const { return size_; }

	/// Returns how many bytes it read, which is 0 only at the end of the file.
	size_t read(uint64_t offset, std::span<char> destination);

private:
	/// Fills block_. A connection that is cut is taken up again where it ended.
	void fetch(uint64_t offset, uint64_t length);
	CURLcode request(uint64_t offset, uint64_t length);

	static size_t onHeader(char *data, size_t, size_t count, void *context);
	static size_t onBody(char *data, size_t, size_t count, void *context);

	/// What the server has said to the request under way.
	struct Answer {
		uint64_t first = 0;
		uint64_t room = 0;
		/// From its Content-Range, if that starts at `first`. Otherwise 0.
		uint64_t fileSize = 0;
	};

	std::unique_ptr<CURL, void (*)(CURL *)> curl_;
	Answer answer_;
	uint64_t size_ = 0;
	uint64_t fetched_ = 0;
	uint64_t blockOffset_ = 0;
	std::string block_;
};

} // namespace anectl
