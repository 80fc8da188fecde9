// SPDX-License-Identifier: GPL-2.0-only OR MIT
// anectl-unzip ARCHIVE MEMBER: a part of "anectl firmware". It writes one member of a ZIP file,
// which may be on a web server, to standard output.
#include "machine.h"
#include "remote.h"

#include <ane/error.h>
#include <ane/text.h>

#include <fmt/format.h>
#include <zip.h>

#include <array>
#include <cstdio>
#include <exception>
#include <optional>

#include <unistd.h>

namespace anectl
{
namespace
{

/// Presents a RemoteFile to libzip.
class RemoteSource
{
public:
	explicit RemoteSource(const std::string &url) : file_(url) {}

	static zip_int64_t callback(void *context, void *data, zip_uint64_t length,
				    zip_source_cmd_t command)
	{
		RemoteSource &source = *static_cast<RemoteSource *>(context);
		try {
			if (!source.failure_ || command != ZIP_SOURCE_READ)
				return source.perform(data, length, command);
		} catch (const std::exception &) {
			source.failure_ = std::current_exception();
		}
		zip_error_set(&source.error_, ZIP_ER_READ, EIO);
		return -1;
	}

	/// The cause is more use than libzip's account of it.
	void throwFailure() const
	{
		if (failure_)
			std::rethrow_exception(failure_);
	}

private:
	zip_int64_t perform(void *data, zip_uint64_t length, zip_source_cmd_t command)
	{
		switch (command) {
		case ZIP_SOURCE_READ: {
			const size_t count =
				file_.read(offset_, { static_cast<char *>(data), length });
			offset_ += static_cast<zip_int64_t>(count);
			return static_cast<zip_int64_t>(count);
		}
		case ZIP_SOURCE_SEEK: {
			const zip_int64_t offset = zip_source_seek_compute_offset(
				offset_, file_.size(), data, length, &error_);
			if (offset < 0)
				return -1;
			offset_ = offset;
			return 0;
		}
		case ZIP_SOURCE_TELL:
			return offset_;
		case ZIP_SOURCE_STAT: {
			auto *status = static_cast<zip_stat_t *>(data);
			zip_stat_init(status);
			status->size = file_.size();
			status->valid = ZIP_STAT_SIZE;
			return sizeof(*status);
		}
		case ZIP_SOURCE_ERROR:
			return zip_error_to_data(&error_, data, length);
		case ZIP_SOURCE_SUPPORTS:
			return ZIP_SOURCE_SUPPORTS_SEEKABLE;
		default:
			return 0;
		}
	}

	RemoteFile file_;
	zip_int64_t offset_ = 0;
	zip_error_t error_{};
	std::exception_ptr failure_;
};

/// One line that is rewritten on a terminal, and a line for each quarter in a log.
class Progress
{
public:
	explicit Progress(uint64_t total) : total_(total) {}
	Progress(const Progress &) = delete;
	Progress &operator=(const Progress &) = delete;

	~Progress()
	{
		if (terminal_)
			std::fputc('\n', stderr);
	}

	void show(uint64_t done)
	{
		const uint64_t percent = done * 100 / total_;
		const uint64_t step = terminal_ ? percent : percent / 25;
		if (step != shown_)
			fmt::print(stderr, "Fetching the firmware: {:3}% of {} KiB{}", percent,
				   total_ >> 10, terminal_ ? '\r' : '\n');
		shown_ = step;
	}

private:
	const bool terminal_ = isatty(STDERR_FILENO) != 0;
	uint64_t total_;
	uint64_t shown_ = UINT64_MAX;
};

class Archive
{
public:
	explicit Archive(const std::string &name)
	{
		zip_error_t error{};
		zip_source_t *source = nullptr;
		if (name.starts_with("http://") || name.starts_with("https://")) {
			fmt::print(stderr, "Reading the directory of {}\n", ane::printable(name));
			source = zip_source_function_create(RemoteSource::callback,
							    &remote_.emplace(name), &error);
		} else {
			source = zip_source_file_create(name.c_str(), 0, -1, &error);
		}
		if (source)
			zip_.reset(zip_open_from_source(source, ZIP_RDONLY, &error));
		if (!zip_) {
			zip_source_free(source);
			fail(&error);
		}
	}

	void copy(const std::string &member, std::FILE *output)
	{
		zip_stat_t status;
		if (zip_stat(zip_.get(), member.c_str(), 0, &status) != 0)
			throw ane::Error(ENOENT,
					 fmt::format("has no {}. Give the restore archive of "
						     "macOS 13.5 (22G74).",
						     member));
		if (status.size > maxFirmwareSize)
			throw ane::Error(EFBIG, fmt::format("{} is larger than the limit of {} MiB",
							    member, maxFirmwareSize >> 20));
		const std::unique_ptr<zip_file_t, int (*)(zip_file_t *)> file(
			zip_fopen(zip_.get(), member.c_str(), 0), zip_fclose);
		if (!file)
			fail(zip_get_error(zip_.get()));

		std::optional<Progress> progress;
		if (remote_)
			progress.emplace(status.size);
		std::array<char, 65536> block;
		uint64_t done = 0;
		while (const zip_int64_t count =
			       zip_fread(file.get(), block.data(), block.size())) {
			if (count < 0)
				fail(zip_file_get_error(file.get()));
			done += count;
			if (done > status.size)
				throw ane::Error(EINVAL,
						 member + " is longer than the archive says");
			std::fwrite(block.data(), 1, count, output);
			if (progress)
				progress->show(done);
		}
		if (std::fflush(output) != 0 || std::ferror(output))
			throw ane::Error::system(errno, "can't pass the member on");
	}

private:
	[[noreturn]] void fail(zip_error_t *error) const
	{
		if (remote_)
			remote_->throwFailure();
		throw ane::Error(EINVAL, fmt::format("can't be read as a restore archive: {}",
						     zip_error_strerror(error)));
	}

	std::optional<RemoteSource> remote_;
	std::unique_ptr<zip_t, void (*)(zip_t *)> zip_{ nullptr, zip_discard };
};

} // namespace
} // namespace anectl

int main(int argc, char **argv)
{
	if (argc != 3) {
		std::fputs("This is a part of 'anectl firmware'.\n", stderr);
		return 2;
	}
	try {
		anectl::Archive(argv[1]).copy(argv[2], stdout);
		return 0;
	} catch (const std::exception &error) {
		const std::string message =
			ane::printable(std::string(argv[1]) + ": " + error.what());
		std::fprintf(stderr, "anectl: %s\n", message.c_str());
		return 1;
	}
}
