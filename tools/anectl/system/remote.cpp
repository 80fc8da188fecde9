// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "remote.h"

#include <ane/error.h>
#include <ane/version.h>

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include <strings.h>

namespace anectl
{
namespace
{

constexpr uint64_t blockSize = uint64_t{ 512 } << 10;
/// One member and the archive's directory take about 6 MiB.
constexpr uint64_t maxFetched = uint64_t{ 128 } << 20;
constexpr int maxAttempts = 4;
constexpr long patienceSeconds = 30;

constexpr long httpOk = 200;
constexpr long httpPartialContent = 206;

/// The number after @p mark, or UINT64_MAX.
uint64_t numberAfter(std::string_view line, std::string_view mark)
{
	uint64_t value = UINT64_MAX;
	if (const size_t at = line.find(mark); at != std::string_view::npos)
		std::from_chars(line.data() + at + mark.size(), line.data() + line.size(), value);
	return value;
}

} // namespace

RemoteFile::RemoteFile(const std::string &url) : curl_(curl_easy_init(), curl_easy_cleanup)
{
	CURL *curl = curl_.get();
	if (!curl)
		throw ane::Error(ENOMEM, "libcurl did not start");
	curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
	curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
	curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR,
			 url.starts_with("https:") ? "https" : "http,https");
	curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
	curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 5L);
	curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, patienceSeconds);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 100L);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, patienceSeconds);
	curl_easy_setopt(curl, CURLOPT_USERAGENT,
			 (std::string("anectl/") + ane::version()).c_str());
	curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, onHeader);
	curl_easy_setopt(curl, CURLOPT_HEADERDATA, this);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, onBody);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, this);

	// The callbacks must not allocate, since an exception can't pass through libcurl.
	block_.reserve(blockSize);
	fetch(0, 1);
}

size_t RemoteFile::read(uint64_t offset, std::span<char> destination)
{
	if (offset >= size_)
		return 0;
	if (offset < blockOffset_ || offset - blockOffset_ >= block_.size())
		fetch(offset, std::min(blockSize, size_ - offset));
	return block_.copy(destination.data(), destination.size(), offset - blockOffset_);
}

void RemoteFile::fetch(uint64_t offset, uint64_t length)
{
	fetched_ += length;
	if (fetched_ > maxFetched)
		throw ane::Error(EFBIG, fmt::format("gave up after {} MiB, far more than the "
						    "restore archive needs",
						    maxFetched >> 20));
	block_.clear();
	blockOffset_ = offset;
	CURLcode result = CURLE_OK;
	for (int attempt = 0; attempt < maxAttempts && block_.size() < length; attempt++)
		result = request(offset + block_.size(), length - block_.size());
	if (block_.size() < length)
		throw ane::Error(
			EIO,
			fmt::format("the connection failed {} times ({}). Try again.", maxAttempts,
				    curl_easy_strerror(result == CURLE_OK ? CURLE_PARTIAL_FILE
									  : result)));
}

CURLcode RemoteFile::request(uint64_t offset, uint64_t length)
{
	answer_ = { .first = offset, .room = length };
	const std::string range = fmt::format("{}-{}", offset, offset + length - 1);
	curl_easy_setopt(curl_.get(), CURLOPT_RANGE, range.c_str());
	const CURLcode result = curl_easy_perform(curl_.get());

	long status = 0;
	curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
	if (status == httpOk)
		throw ane::Error(ENOTSUP, "the server ignores range requests. Download the whole "
					  "archive, and give that file as SOURCE.");
	if (result == CURLE_HTTP_RETURNED_ERROR)
		throw ane::Error(EIO,
				 fmt::format("the server answered with HTTP status {}", status));
	if (status != httpPartialContent)
		return result;

	if (answer_.fileSize == 0 || result == CURLE_WRITE_ERROR)
		throw ane::Error(EPROTO, "the server sent another range than the one asked for");
	if (size_ != 0 && answer_.fileSize != size_)
		throw ane::Error(EIO, "the file changed on the server. Try again.");
	size_ = answer_.fileSize;
	return result;
}

size_t RemoteFile::onHeader(char *data, size_t, size_t count, void *context)
{
	constexpr std::string_view name = "content-range:";
	Answer &answer = static_cast<RemoteFile *>(context)->answer_;
	const std::string_view line(data, count);
	if (line.starts_with("HTTP/"))
		answer.fileSize = 0;
	if (count > name.size() && strncasecmp(data, name.data(), name.size()) == 0 &&
	    numberAfter(line, "bytes ") == answer.first && numberAfter(line, "/") <= INT64_MAX)
		answer.fileSize = numberAfter(line, "/");
	return count;
}

size_t RemoteFile::onBody(char *data, size_t, size_t count, void *context)
{
	RemoteFile &file = *static_cast<RemoteFile *>(context);
	// Ending the transfer here spares 13 GB from a server that ignores the range.
	if (file.answer_.fileSize == 0 || count > file.answer_.room)
		return 0;
	file.answer_.room -= count;
	file.block_.append(data, count);
	return count;
}

} // namespace anectl
