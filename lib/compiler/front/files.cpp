// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "files.h"

#include <ane/text.h>
#include <ane/unique_fd.h>

#include "source.h"

#include <filesystem>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>

namespace ane::compiler::front
{

namespace
{

namespace fs = std::filesystem;
using namespace std::string_view_literals;

[[noreturn]] void failFromSystem(int code)
{
	throw Error(code, std::generic_category().message(code));
}

fs::path realPath(const fs::path &path)
{
	std::error_code error;
	fs::path real = fs::canonical(path, error);

	if (error)
		failFromSystem(error.value());
	return real;
}

bool isFile(const std::string &path)
{
	std::error_code ignored;

	return path.find('\0') == std::string::npos && fs::is_regular_file(path, ignored);
}

/// For a relative path in normal form.
bool leaves(const fs::path &path)
{
	return path.empty() || *path.begin() == "..";
}

Contents map(const std::string &path)
{
	const UniqueFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
	struct stat status = {};

	if (!fd || fstat(fd.get(), &status))
		failFromSystem(errno);

	const size_t size = status.st_size;
	if (!size)
		return {};

	void *start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd.get(), 0);
	if (start == MAP_FAILED)
		failFromSystem(errno);
	return { { static_cast<const std::byte *>(start), size },
		 std::shared_ptr<void>(start, [size](void *mapped) { munmap(mapped, size); }) };
}

bool isLfsPointer(std::string_view head)
{
	return head.starts_with("version https://") && head.find("\noid sha256:") != head.npos;
}

constexpr std::string_view lfsAdvice = "is a Git LFS pointer, and not the file that it stands for; "
				       "fetch that with 'git lfs pull' in its repository";

} // namespace

Contents Contents::of(std::vector<std::byte> bytes)
{
	const auto kept = std::make_shared<const std::vector<std::byte>>(std::move(bytes));

	return { *kept, kept };
}

Contents Contents::of(const std::string &path)
{
	if (isFile(path))
		return map(path);

	const Source source(path);
	return of(source.read(0, source.size(), "the file"));
}

void refuseForeign(std::string_view head)
{
	struct Kind {
		size_t offset;
		std::string_view magic;
		const char *what;
	};
	constexpr Kind kinds[] = {
		{ 0, "PK\3\4",
		  "a zip archive, such as a PyTorch checkpoint or a compiled .anem model" },
		{ 0, "\x80\x02", "a Python pickle, such as a PyTorch checkpoint" },
		{ 0, "\x80\x04", "a Python pickle" },
		{ 0, "\x93NUMPY", "a .npy array" },
		{ 0, "\x89HDF", "an HDF5 file, such as a Keras model" },
		{ 0, "\x1f\x8b", "compressed with gzip" },
		{ 0, "GGUF", "a GGUF file" },
		{ 0, "lmgg", "a ggml file" },
		{ 0, "\xce\xfa\xef\xbe", "a compiled .hwx program" },
		{ 0, "<", "a web page or other markup" },
		{ 0, "{", "a JSON file" },
		{ 4, "TFL3", "a TensorFlow Lite model" },
		{ 4, "ORTM", "in ONNX Runtime's own format (.ort)" },
		{ 4, "\0\0\0\0{"sv, "a safetensors file, which holds only weights" },
	};

	if (head.empty())
		fail(ENOEXEC, "is empty");
	if (isLfsPointer(head))
		fail(ENOEXEC, "{}", lfsAdvice);
	for (const Kind &kind : kinds)
		if (head.size() > kind.offset && head.substr(kind.offset).starts_with(kind.magic))
			fail(ENOEXEC, "is {}, where an ONNX model is needed", kind.what);
}

/// A link may lead anywhere in the model's folder. If the model is itself a link, it may also lead
/// to a file right beside the real one, which is how Hugging Face's cache keeps both.
std::string ExternalData::resolve(const std::string &location) const
{
	const fs::path relative = fs::path(location).lexically_normal();

	if (modelPath_.empty())
		fail(EINVAL, "can be read only with a model that is a file");
	if (location.find('\0') != std::string::npos || relative.is_absolute() || leaves(relative))
		fail(EACCES, "is outside the model's folder");

	const fs::path folder = realPath(fs::path(modelPath_).parent_path() / ".");
	const fs::path real = realPath(folder / relative);

	if (leaves(real.lexically_relative(folder)) &&
	    real.parent_path() != realPath(modelPath_).parent_path())
		fail(EACCES, "is a link that leads outside the model's folder");
	if (!isFile(real))
		fail(EINVAL, "is not a regular file");
	return real;
}

Contents ExternalData::read(const std::string &location, uint64_t offset, uint64_t size)
{
	// Tensors may share bytes, but what folding may use grows with the sum of their sizes.
	constexpr uint64_t mostSharing = 16;

	return withContext(fmt::format("external data '{}'", printable(location)), [&] {
		const std::string path = resolve(location);
		File &file = files_[path];

		if (!file.contents.owner)
			file.contents = map(path);

		const std::span<const std::byte> all = file.contents.bytes;
		if (isLfsPointer({ reinterpret_cast<const char *>(all.data()),
				   std::min<size_t>(all.size(), 256) }))
			fail(ENOEXEC, "{}", lfsAdvice);
		if (offset > all.size() || size > all.size() - offset)
			fail(ENOEXEC,
			     "is truncated: it has {} bytes, and {} are needed at offset {}",
			     all.size(), size, offset);
		file.taken += size;
		if (file.taken > mostSharing * all.size())
			fail(E2BIG, "is shared by tensors more than {} times over", mostSharing);
		return Contents{ all.subspan(offset, size), file.contents.owner };
	});
}

} // namespace ane::compiler::front
