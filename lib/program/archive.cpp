// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "archive.h"

#include <algorithm>
#include <deque>

#include <zip.h>
#include <zlib.h>

namespace ane::archive
{

namespace
{

/// Noon on 1 January 1980, as MS-DOS counts. No time zone lacks that hour.
constexpr uint16_t fixedTime = 12 << 11;
constexpr uint16_t fixedDate = 1 << 5 | 1;
constexpr uint32_t regularFile = 0100644U << 16;

struct Free {
	void operator()(zip_t *archive) const { zip_discard(archive); }
	void operator()(zip_file_t *file) const { zip_fclose(file); }
	void operator()(zip_source_t *source) const { zip_source_free(source); }
};

template <typename Object>
using Owner = std::unique_ptr<Object, Free>;

/// Bytes, as libzip wants them. No exception may pass through libzip, so one waits in @p failure.
class Stream
{
public:
	Stream(uint64_t size, Reader read, Writer write, std::exception_ptr &failure)
		: size_(size), read_(std::move(read)), write_(std::move(write)), failure_(failure)
	{
		zip_error_init(&error_);
	}

	Stream(const Stream &) = delete;
	Stream &operator=(const Stream &) = delete;

	Owner<zip_source_t> source()
	{
		Owner<zip_source_t> source(zip_source_function_create(callback, this, &error_));

		if (!source)
			throw std::bad_alloc();
		return source;
	}

	uint64_t position() const { return position_; }

private:
	static zip_int64_t callback(void *self, void *data, zip_uint64_t size,
				    zip_source_cmd_t command) noexcept
	{
		auto &stream = *static_cast<Stream *>(self);

		try {
			return stream.obey(command, { static_cast<std::byte *>(data), size });
		} catch (...) {
			stream.failure_ = std::current_exception();
			zip_error_set(&stream.error_, ZIP_ER_INTERNAL, 0);
			return -1;
		}
	}

	zip_int64_t obey(zip_source_cmd_t command, std::span<std::byte> data)
	{
		switch (command) {
		case ZIP_SOURCE_SUPPORTS:
			return write_ ? ZIP_SOURCE_SUPPORTS_WRITABLE : ZIP_SOURCE_SUPPORTS_SEEKABLE;
		case ZIP_SOURCE_STAT:
			return describe(*reinterpret_cast<zip_stat_t *>(data.data()));
		case ZIP_SOURCE_OPEN:
		case ZIP_SOURCE_BEGIN_WRITE:
			position_ = 0;
			return 0;
		case ZIP_SOURCE_READ:
			data = data.first(std::min(data.size(), size_ - position_));
			if (!data.empty())
				read_(position_, data);
			return advance(data.size());
		case ZIP_SOURCE_WRITE:
			write_(position_, data);
			return advance(data.size());
		case ZIP_SOURCE_SEEK:
		case ZIP_SOURCE_SEEK_WRITE:
			return seek(data);
		case ZIP_SOURCE_TELL:
		case ZIP_SOURCE_TELL_WRITE:
			return static_cast<zip_int64_t>(position_);
		case ZIP_SOURCE_ERROR:
			return zip_error_to_data(&error_, data.data(), data.size());
		default:
			return 0;
		}
	}

	zip_int64_t describe(zip_stat_t &status) const
	{
		zip_stat_init(&status);
		status.size = size_;
		status.valid = ZIP_STAT_SIZE;
		return sizeof(status);
	}

	zip_int64_t advance(size_t count)
	{
		position_ += count;
		size_ = std::max(size_, position_);
		return static_cast<zip_int64_t>(count);
	}

	zip_int64_t seek(std::span<std::byte> request)
	{
		const zip_int64_t target = zip_source_seek_compute_offset(
			position_, size_, request.data(), request.size(), &error_);

		if (target < 0)
			return -1;
		position_ = target;
		return 0;
	}

	uint64_t size_;
	uint64_t position_ = 0;
	Reader read_;
	Writer write_;
	zip_error_t error_{};
	std::exception_ptr &failure_;
};

class Archive
{
public:
	/// A failure of libzip's own becomes @p code and @p complaint.
	Archive(uint64_t size, Reader read, const Writer &write, int code, const char *complaint)
		: bytes_(size, std::move(read), write, failure_), code_(code), complaint_(complaint)
	{
		Owner<zip_source_t> source = bytes_.source();
		zip_error_t error;

		zip_error_init(&error);
		zip_.reset(zip_open_from_source(source.get(), write ? ZIP_TRUNCATE : ZIP_RDONLY,
						&error));
		if (!zip_)
			refuse(&error);
		static_cast<void>(source.release());
	}

	size_t count() const { return zip_get_num_entries(zip_.get(), 0); }

	Member member(size_t index)
	{
		zip_stat_t status;

		check(zip_stat_index(zip_.get(), index, 0, &status));

		const bool stored = status.comp_method == ZIP_CM_STORE &&
				    status.encryption_method == ZIP_EM_NONE &&
				    status.comp_size == status.size;
		return { status.name, stored && status.size ? locate(index) : 0, status.size,
			 status.crc, stored };
	}

	void add(const NewMember &member)
	{
		Owner<zip_source_t> source =
			contents_.emplace_back(member.size, member.read, nullptr, failure_)
				.source();
		const zip_int64_t index =
			zip_file_add(zip_.get(), member.name.c_str(), source.get(), 0);

		check(index);
		static_cast<void>(source.release());
		check(zip_set_file_compression(zip_.get(), index, ZIP_CM_STORE, 0));
		check(zip_file_set_dostime(zip_.get(), index, fixedTime, fixedDate, 0));
		check(zip_file_set_external_attributes(zip_.get(), index, 0, ZIP_OPSYS_UNIX,
						       regularFile));
	}

	void finish()
	{
		check(zip_close(zip_.get()));
		static_cast<void>(zip_.release());
	}

private:
	/// libzip has no call that tells a member's offset, so see where it finds the first byte.
	uint64_t locate(size_t index)
	{
		const Owner<zip_file_t> file(zip_fopen_index(zip_.get(), index, ZIP_FL_COMPRESSED));
		std::byte first{};

		check(file ? 0 : -1);
		if (zip_fread(file.get(), &first, 1) != 1)
			refuse(zip_file_get_error(file.get()));
		return bytes_.position() - 1;
	}

	void check(zip_int64_t result) const
	{
		if (result < 0)
			refuse(zip_get_error(zip_.get()));
	}

	[[noreturn]] void refuse(zip_error_t *error) const
	{
		const std::string reason = zip_error_strerror(error);

		zip_error_fini(error);
		zip_error_init(error);
		if (failure_)
			std::rethrow_exception(failure_);
		fail(code_, "{} ({})", complaint_, reason);
	}

	std::exception_ptr failure_;
	Stream bytes_;
	std::deque<Stream> contents_;
	Owner<zip_t> zip_;
	int code_;
	const char *complaint_;
};

} // namespace

void write(std::span<const NewMember> members, const Writer &to)
{
	Archive archive(0, nullptr, to, EIO, "can't make a zip archive");

	for (const NewMember &member : members)
		archive.add(member);
	archive.finish();
}

std::vector<Member> list(const Source &source, size_t most)
{
	const auto read = [&](uint64_t offset, std::span<std::byte> into) {
		source.read(offset, into, "the zip archive");
	};
	Archive archive(source.size(), read, nullptr, ENOEXEC,
			"truncated or damaged: copy or compile it again");
	std::vector<Member> members;

	if (archive.count() > most)
		fail(E2BIG, "has {} members, above the limit of {}", archive.count(), most);
	for (size_t i = 0; i < archive.count(); i++)
		members.push_back(archive.member(i));
	std::ranges::sort(members, {}, &Member::name);
	return members;
}

uint32_t addToCrc(uint32_t crc, std::span<const std::byte> bytes)
{
	// Given a null pointer, zlib starts afresh.
	if (bytes.empty())
		return crc;
	return crc32_z(crc, reinterpret_cast<const Bytef *>(bytes.data()), bytes.size());
}

} // namespace ane::archive
