// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <ane/file.h>
#include <ane/text.h>
#include <ane/unique_fd.h>

#include "support.h"

#include <array>
#include <climits>
#include <cstdio>
#include <optional>
#include <utility>

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

namespace ane
{

namespace
{

[[noreturn]] void cannotWrite(const std::string &path, int code)
{
	throw Error::system(code, "can't write " + printable(path));
}

/// With its final slash.
std::string folderOf(const std::string &path)
{
	const size_t slash = path.rfind('/');

	return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

/// The name to replace, or none if @p path leads to an open descriptor, as /dev/stdout does.
std::optional<std::string> followLinks(const std::string &path)
{
	constexpr int mostLinks = 40;
	std::string current = path;

	for (int i = 0; i < mostLinks; i++) {
		std::array<char, PATH_MAX> text{};
		struct statfs system = {};

		if (readlink(current.c_str(), text.data(), text.size() - 1) < 0)
			return current;
		if (!statfs(folderOf(current).c_str(), &system) &&
		    system.f_type == PROC_SUPER_MAGIC)
			return {};
		current = text[0] == '/' ? text.data() : folderOf(current) + text.data();
	}
	cannotWrite(path, ELOOP);
}

/// Gives a new file as much of the old one's owner, group and mode as the caller is allowed to.
void inherit(int fd, const struct stat &old)
{
	constexpr auto sameOwner = static_cast<uid_t>(-1);

	for (const uid_t owner : { old.st_uid, sameOwner })
		if (!fchown(fd, owner, old.st_gid))
			break;
	fchmod(fd, old.st_mode & 0777);
}

} // namespace

OutputFile::OutputFile(const std::string &path) : path_(path)
{
	if (path.find('\0') != std::string::npos)
		cannotWrite(path, EINVAL);

	struct stat old = {};
	const bool exists = !stat(path.c_str(), &old);

	if (!exists && (errno != ENOENT || path.empty()))
		cannotWrite(path, errno);

	const std::optional<std::string> target = followLinks(path);
	if (!target || (exists && !S_ISREG(old.st_mode))) {
		// A socket, or another user's pipe, can't be opened again.
		fd_ = path == "/dev/stdout"
			      ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
			      : open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
		if (fd_ < 0)
			cannotWrite(path, errno);
		return;
	}
	if (exists && faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS))
		cannotWrite(path, errno);

	target_ = *target;
	for (unsigned attempt = 0; fd_ < 0; attempt++) {
		temporary_ = fmt::format("{}.ane-{}-{}.part", folderOf(target_), getpid(), attempt);
		fd_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			   exists ? old.st_mode & 0777 : 0666);
		if (fd_ < 0 && errno != EEXIST)
			cannotWrite(path, errno);
	}
	if (exists)
		inherit(fd_, old);
}

OutputFile::OutputFile(OutputFile &&other) noexcept
	: path_(std::move(other.path_)), target_(std::move(other.target_)),
	  temporary_(std::exchange(other.temporary_, {})), fd_(std::exchange(other.fd_, -1))
{
}

OutputFile::~OutputFile()
{
	if (fd_ >= 0)
		close(fd_);
	if (!temporary_.empty())
		unlink(temporary_.c_str());
}

void OutputFile::write(std::span<const std::byte> bytes)
{
	constexpr size_t longWrite = 1 << 20;
	const bool flushes = bytes.size() >= longWrite && !temporary_.empty();

	while (!bytes.empty()) {
		const ssize_t done = ::write(fd_, bytes.data(), bytes.size());

		if (done >= 0)
			bytes = bytes.subspan(done);
		else if (!mayRetry(fd_, POLLOUT))
			cannotWrite(path_, errno);
	}
	// The disk then works while the rest is made, and commit() has less to wait for.
	if (flushes)
		sync_file_range(fd_, 0, 0, SYNC_FILE_RANGE_WRITE);
}

void OutputFile::writeAt(uint64_t offset, std::span<const std::byte> bytes)
{
	if (!seekable() || lseek(fd_, static_cast<off_t>(offset), SEEK_SET) < 0)
		cannotWrite(path_, seekable() ? errno : ESPIPE);
	write(bytes);
}

void OutputFile::commit()
{
	commit({ this, 1 });
}

void OutputFile::commit(std::span<OutputFile> files)
{
	for (OutputFile &file : files)
		file.store();
	for (OutputFile &file : files)
		file.publish();
}

void OutputFile::store()
{
	// Otherwise a power cut could leave an empty file in place of the old one.
	if (!temporary_.empty() && fsync(fd_))
		cannotWrite(path_, errno);
	if (close(std::exchange(fd_, -1)))
		cannotWrite(path_, errno);
}

void OutputFile::publish()
{
	if (!temporary_.empty() && rename(temporary_.c_str(), target_.c_str()))
		cannotWrite(path_, errno);
	temporary_.clear();
}

} // namespace ane
