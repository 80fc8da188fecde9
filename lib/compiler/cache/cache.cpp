// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The folder holds "ane-secret", and a file KEY-SUM.anem for each model, where SUM is the digest of
// the file's own bytes. A model gets that name only when it is whole, and never changes afterwards,
// so readers take no lock. Its time of last access says when it was last used.
#include <ane/cache.h>
#include <ane/file.h>
#include <ane/text.h>
#include <ane/unique_fd.h>

#include "digest.h"
#include "source.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>

namespace ane
{

namespace
{

namespace fs = std::filesystem;

/// Bounds the time that a look-up spends on the folder's list.
constexpr size_t mostEntries = 4096;
constexpr size_t keyDigits = 32;

std::string hex(const Cache::Key &key)
{
	return fmt::format("{:016x}{:016x}", key.words[0], key.words[1]);
}

void require(bool done, const fs::path &path)
{
	if (!done)
		throw Error::system(errno, printable(path.native()));
}

/// The folder may hold the user's own files, which are never touched.
bool isEntry(std::string_view name)
{
	return name.size() == 2 * keyDigits + 6 && name[keyDigits] == '-' &&
	       name.find_first_not_of("0123456789abcdef-") == 2 * keyDigits + 1 &&
	       (name.ends_with(".anem") || name.ends_with(".note"));
}

/// That of an OutputFile, or of store().
bool isDraft(const std::string &name)
{
	return !fnmatch(".ane-*.part", name.c_str(), 0);
}

/// Under sudo, HOME may still be the caller's. Root must neither run what is there nor leave files
/// that their owner can't remove.
void makePrivateFolder(const fs::path &folder, bool last = true)
{
	struct stat status = {};

	if (stat(folder.c_str(), &status) && errno == ENOENT && folder != folder.parent_path()) {
		makePrivateFolder(folder.parent_path(), false);
		require(!mkdir(folder.c_str(), 0700) || errno == EEXIST, folder);
	}
	require(!stat(folder.c_str(), &status), folder);
	if (status.st_uid != geteuid() && (last || status.st_uid))
		fail(EPERM, "{} belongs to another user", printable(folder.native()));
	if (last && (status.st_mode & S_IWOTH))
		fail(EPERM, "anyone may write to {}", printable(folder.native()));
}

/// Held, shared, by whoever has a draft in the folder. The kernel drops it at a kill.
class DraftLock
{
public:
	explicit DraftLock(const fs::path &folder)
		: fd_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC))
	{
		require(static_cast<bool>(fd_), folder);
		if (!flock(fd_.get(), LOCK_EX | LOCK_NB))
			for (const fs::path &file : fs::directory_iterator(folder))
				if (isDraft(file.filename()))
					unlink(file.c_str());
		require(!TEMP_FAILURE_RETRY(flock(fd_.get(), LOCK_SH)), folder);
	}

private:
	UniqueFd fd_;
};

std::string readSecret(const fs::path &file)
{
	std::string secret(Digest::secretSize, 0);

	if (!std::ifstream(file, std::ios::binary).read(secret.data(), std::ssize(secret)) ||
	    std::ranges::count(secret, secret[0]) > std::ssize(secret) / 8)
		secret.clear();
	return secret;
}

void writeFile(const fs::path &file, std::string_view bytes)
{
	OutputFile output(file);

	output.write(std::as_bytes(std::span(bytes)));
	output.commit();
}

/// If two processes race, one of them stores models that nobody will find, and they age out.
void writeSecret(const fs::path &file, std::string_view secret)
{
	const DraftLock lock(file.parent_path());

	writeFile(file, secret);
}

std::string sumOf(const fs::path &file, std::string_view secret)
{
	const UniqueFd fd(open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
	std::vector<std::byte> piece(128 << 10);
	Digest digest(secret);

	require(static_cast<bool>(fd), file);
	while (const ssize_t size =
		       TEMP_FAILURE_RETRY(read(fd.get(), piece.data(), piece.size()))) {
		require(size > 0, file);
		digest.append(std::span(piece).first(size));
	}
	return hex(digest.key());
}

void markUsed(const fs::path &file)
{
	// A Model takes a new time of modification for damage.
	std::array<timespec, 2> times = { { {}, { 0, UTIME_OMIT } } };

	clock_gettime(CLOCK_REALTIME, times.data());
	utimensat(AT_FDCWD, file.c_str(), times.data(), 0);
}

using Access = std::function<void(const fs::path &)>;

/// Whether there is a sound entry, and @p read has taken it.
bool lookUp(const fs::path &folder, const std::string &key, std::string_view suffix,
	    std::string_view secret, const Access &read)
{
	std::error_code ignored;

	for (fs::directory_iterator it(folder, ignored); it != end(it); it.increment(ignored)) {
		const fs::path &file = it->path();
		const std::string name = file.filename();

		if (!name.starts_with(key) || !name.ends_with(suffix) || !isEntry(name))
			continue;
		try {
			if (name.substr(keyDigits + 1, keyDigits) == sumOf(file, secret)) {
				read(file);
				markUsed(file);
				return true;
			}
			unlink(file.c_str());
		} catch (const Error &) {
			// Another process has just evicted it, or it can't be read.
			continue;
		}
	}
	return false;
}

/// Removes the entries that were used longest ago, until the rest fit.
void trim(const fs::path &folder, uint64_t limit)
{
	struct Entry {
		std::pair<time_t, long> used;
		uint64_t size;
		fs::path file;
	};

	std::vector<Entry> entries;
	uint64_t size = 0;

	for (const fs::path &file : fs::directory_iterator(folder)) {
		struct stat status = {};

		if (isEntry(file.filename().native()) && !stat(file.c_str(), &status))
			entries.push_back({ { status.st_atim.tv_sec, status.st_atim.tv_nsec },
					    static_cast<uint64_t>(status.st_size),
					    file });
	}
	std::ranges::sort(entries, std::greater(), &Entry::used);
	for (size_t i = 0; i < entries.size(); i++) {
		size += entries[i].size;
		if (size > limit || i >= mostEntries)
			unlink(entries[i].file.c_str());
	}
}

fs::path store(const fs::path &folder, const std::string &key, std::string_view suffix,
	       std::string_view secret, uint64_t limit, const Access &write)
{
	// The user may have deleted it since.
	makePrivateFolder(folder);

	const DraftLock lock(folder);
	std::string draft = folder / ".ane-XXXXXX.part";

	require(static_cast<bool>(UniqueFd(mkostemps(draft.data(), 5, O_CLOEXEC))), folder);
	try {
		write(draft);
		if (fs::file_size(draft) > limit)
			fail(EFBIG, "it is larger than the cache's limit, ANE_MODEL_CACHE_MIB");

		fs::path file = folder / fmt::format("{}-{}{}", key, sumOf(draft, secret), suffix);
		fs::rename(draft, file);
		markUsed(file);
		// Last, so that whichever of two processes ends later sees both of their entries.
		trim(folder, limit);
		return file;
	} catch (...) {
		unlink(draft.c_str());
		throw;
	}
}

std::string environment(const char *name)
{
	const char *value = secure_getenv(name);

	return value ? value : "";
}

} // namespace

Cache Cache::forUser()
{
	std::string folder = environment("ANE_MODEL_CACHE");
	const std::string mib = environment("ANE_MODEL_CACHE_MIB");
	uint32_t limit = defaultLimit >> 20;

	if (folder.empty() && environment("XDG_CACHE_HOME").starts_with('/'))
		folder = environment("XDG_CACHE_HOME") + "/ane-models";
	if (folder.empty() && environment("HOME").starts_with('/'))
		folder = environment("HOME") + "/.cache/ane-models";

	const auto parsed = std::from_chars(mib.data(), mib.data() + mib.size(), limit);
	if (!mib.empty() && (parsed.ec != std::errc() || *parsed.ptr))
		fail(EINVAL, "ANE_MODEL_CACHE_MIB is \"{}\", but must be a number of MiB",
		     printable(mib));
	return Cache(folder, uint64_t{ limit } << 20);
}

Cache::Cache(std::string folder, uint64_t limit)
	: folder_(std::move(folder)), limit_(limit), secret_(Digest::secretSize, 0)
{
	if (getentropy(secret_.data(), secret_.size()))
		throw Error::system(errno, "can't get random numbers");
	if (!limit_)
		return;
	try {
		if (folder_.empty())
			fail(ENOENT, "there is no home folder; set ANE_MODEL_CACHE");
		folder_ = fs::absolute(folder_);
		makePrivateFolder(folder_);

		const fs::path file = fs::path(folder_) / "ane-secret";
		if (const std::string kept = readSecret(file); !kept.empty())
			secret_ = kept;
		else
			writeSecret(file, secret_);
	} catch (const std::runtime_error &error) {
		trouble_ = printable(error.what());
	}
}

Cache::Key Cache::key(const Graph &graph) const
{
	return Digest(secret_).add('g', graph).key();
}

Cache::Key Cache::key(std::initializer_list<std::span<const std::byte>> parts) const
{
	return Digest(secret_).add('p', parts).key();
}

std::string Cache::nameOf(const Key &source, const CompileOptions &options) const
{
	return hex(Digest(secret_).add(source.words, options, compilerVersion()).key());
}

Cache::Result Cache::get(const Key &source, const CompileOptions &options,
			 const std::function<Model()> &make) const
{
	if (!limit_ || !trouble_.empty())
		return { make(), false, trouble_ };

	const std::string name = nameOf(source, options);
	std::optional<Model> model;

	if (lookUp(folder_, name, ".anem", secret_,
		   [&](const fs::path &file) { model = Model::read(file); }))
		return { *model, true };

	model = make();
	try {
		// Read back, its weights leave memory.
		return { Model::read(store(folder_, name, ".anem", secret_, limit_,
					   [&](const fs::path &file) { model->write(file); })) };
	} catch (const std::runtime_error &error) {
		return { *model, false, printable(error.what()) };
	}
}

std::string Cache::note(const Key &source, const CompileOptions &options,
			const std::function<std::string()> &make) const
{
	if (!limit_ || !trouble_.empty())
		return make();

	const std::string name = nameOf(source, options);
	std::string text;

	if (lookUp(folder_, name, ".note", secret_, [&](const fs::path &file) {
		    const Source kept(file.native());

		    text.resize(kept.size());
		    kept.read(0, std::as_writable_bytes(std::span(text)), "the note");
	    }))
		return text;

	text = make();
	try {
		store(folder_, name, ".note", secret_, limit_,
		      [&](const fs::path &file) { writeFile(file, text); });
	} catch (const std::runtime_error &) {
		// The caller hears of it with the model that the note is about.
		return text;
	}
	return text;
}

} // namespace ane
