// SPDX-License-Identifier: GPL-2.0-only OR MIT
// An .anem file: a ZIP archive of a manifest and .hwx programs.
#include <ane/file.h>
#include <ane/text.h>

#include "archive.h"
#include "model_data.h"
#include "program_data.h"

#include <algorithm>
#include <atomic>

namespace ane
{

namespace
{

/// Small enough that the sum finds the bytes in the cache.
constexpr uint64_t step = 256 << 10;

[[noreturn]] void refuseCrc(std::string_view what)
{
	fail(ENOEXEC, "damaged: {} fails its checksum; copy or compile the model again", what);
}

/// Reads a member's constants, and gives none until the whole member has passed its CRC.
class CheckedConstants
{
public:
	CheckedConstants(const ProgramData &data, uint32_t crc)
		: member_(data.source), constants_(data.constants.at(0)), crc_(crc)
	{
	}

	void read(std::span<std::byte> into, uint64_t offset)
	{
		const uint64_t start = constants_.fileOffset + offset;

		if (proven_) {
			member_->read(start, into, "the constants");
			return;
		}

		uint32_t crc = addPassing(0, 0, start);
		for (uint64_t done = 0; done < into.size(); done += step) {
			const std::span piece =
				into.subspan(done, std::min(step, into.size() - done));

			member_->read(start + done, piece, "the constants");
			crc = archive::addToCrc(crc, piece);
		}
		if (addPassing(crc, start + into.size(), member_->size()) != crc_)
			refuseCrc("the program");
		proven_ = true;
	}

private:
	uint32_t addPassing(uint32_t crc, uint64_t from, uint64_t to) const
	{
		for (; from < to; from += step)
			crc = archive::addToCrc(
				crc, member_->read(from, std::min(step, to - from), "the program"));
		return crc;
	}

	std::shared_ptr<const Source> member_;
	Piece constants_;
	uint32_t crc_;
	std::atomic<bool> proven_ = false;
};

void requireStored(const Source &source, const archive::Member &member)
{
	if (!member.stored)
		fail(ENOEXEC,
		     "its member {} is compressed or encrypted; an .anem file stores them as they "
		     "are, as 'zip -0' does",
		     printable(member.name));
	source.require(member.offset, member.size, printable(member.name));
}

Program readProgram(const std::shared_ptr<const Source> &source, const archive::Member &member,
		    const std::string &model)
{
	auto data = std::make_shared<ProgramData>();

	data->name = fmt::format("{}: {}", model, printable(member.name));
	data->source = std::make_shared<Source>(source, member.offset, member.size);
	withContext(printable(member.name), [&] {
		if (!isHwx(*data->source))
			fail(ENOEXEC, "damaged: it is not a .hwx program");
		if (!readHwx(*data).empty())
			fail(ENOEXEC, "damaged: it has weights apart from its constants");
	});
	data->constantsReader = [checked = std::make_shared<CheckedConstants>(*data, member.crc)](
					std::span<std::byte> into, uint64_t offset) {
		checked->read(into, offset);
	};
	return ProgramHandle::wrap(std::move(data));
}

ModelParts readManifest(const Source &source, const archive::Member &member, size_t &programs)
{
	requireStored(source, member);
	if (member.size > limits::manifestSize)
		fail(E2BIG, "its manifest has {} bytes, above the limit of {}", member.size,
		     limits::manifestSize);

	const std::vector<std::byte> bytes =
		source.read(member.offset, member.size, "the manifest");
	if (archive::addToCrc(0, bytes) != member.crc)
		refuseCrc("the manifest");
	return parseManifest({ reinterpret_cast<const char *>(bytes.data()), bytes.size() },
			     programs);
}

ModelParts readParts(const std::shared_ptr<const Source> &source, const std::string &name)
{
	if (!isAnem(*source)) {
		refuseForeignFile(*source);
		fail(ENOEXEC, "{}",
		     isHwx(*source) ? "is a single .hwx program, and not an .anem model: "
				      "read it as a Program"
				    : "not an .anem model; 'anectl compile' makes one");
	}

	// Later writers may add members of other kinds.
	std::vector<archive::Member> members = archive::list(*source, 2 * limits::modelPrograms);
	const auto manifest = std::ranges::find(members, manifestName, &archive::Member::name);
	if (manifest == members.end())
		fail(ENOEXEC, "is a zip archive with no {} at its top, so not an .anem model",
		     manifestName);

	size_t programs = 0;
	ModelParts parts = readManifest(*source, *manifest, programs);
	std::erase_if(members, [](const auto &member) { return !member.name.ends_with(".hwx"); });
	if (members.size() != programs)
		fail(ENOEXEC, "damaged: it has {} programs, and its manifest counts {}",
		     members.size(), programs);

	uint64_t total = 0;
	for (const archive::Member &member : members) {
		requireStored(*source, member);
		total += member.size;
		if (total > source->size())
			fail(ENOEXEC, "damaged: its members overlap");
		parts.programs.push_back(readProgram(source, member, name));
	}
	return parts;
}

Model readModel(const std::shared_ptr<const Source> &source, const std::string &name)
{
	return assemble(withContext(name, [&] { return readParts(source, name); }), name);
}

archive::Reader readerOf(std::string_view text)
{
	return [text](uint64_t offset, std::span<std::byte> into) {
		std::memcpy(into.data(), text.data() + offset, into.size());
	};
}

archive::NewMember memberFor(const Program &program, size_t index)
{
	const auto image = std::make_shared<const HwxImage>(program);

	return { fmt::format("program-{:04}.hwx", index), image->size(),
		 [image](uint64_t offset, std::span<std::byte> into) {
			 image->read(offset, into);
		 } };
}

void emit(const Model &model, const archive::Writer &to)
{
	const ModelParts &parts = partsOf(model);
	const std::string manifest =
		withContext(model.name(), [&] { return encodeManifest(parts); });
	std::vector<archive::NewMember> members;

	members.push_back({ std::string(manifestName), manifest.size(), readerOf(manifest) });
	for (size_t i = 0; i < parts.programs.size(); i++)
		members.push_back(memberFor(parts.programs[i], i));
	archive::write(members, to);
}

/// libzip hands over 8 KiB at a time, which costs the file system far more than long writes do.
void emitInRuns(const Model &model, OutputFile &file)
{
	constexpr size_t longRun = 1 << 20;
	std::vector<std::byte> run;
	uint64_t start = 0;

	emit(model, [&](uint64_t offset, std::span<const std::byte> bytes) {
		if (offset != start + run.size() || run.size() >= longRun) {
			file.writeAt(start, run);
			run.clear();
			start = offset;
		}
		run.insert(run.end(), bytes.data(), bytes.data() + bytes.size());
	});
	file.writeAt(start, run);
}

} // namespace

Model Model::read(const std::string &path)
{
	return readModel(openSource(path), printable(path));
}

Model Model::parse(std::vector<std::byte> bytes, const std::string &name)
{
	return readModel(std::make_shared<Source>(std::move(bytes)), printable(name));
}

std::variant<Program, Model> readCompiled(const std::string &path, const LoadOptions &options)
{
	const std::shared_ptr<const Source> source = openSource(path);

	if (withContext(printable(path), [&] { return isAnem(*source); }))
		return readModel(source, printable(path));
	return programFrom(source, path, options);
}

void Model::write(const std::string &path) const
{
	OutputFile file(path);

	if (file.seekable())
		emitInRuns(*this, file);
	else
		file.write(encode());
	file.commit();
}

std::vector<std::byte> Model::encode() const
{
	std::vector<std::byte> file;
	uint64_t size = 1 << 20;

	for (const Program &program : programs())
		size += program.tasksSize() + program.constantsSize() + (256 << 10);
	file.reserve(size);
	emit(*this, [&](uint64_t offset, std::span<const std::byte> bytes) {
		file.resize(std::max(file.size(), offset + bytes.size()));
		std::copy_n(bytes.data(), bytes.size(), file.data() + offset);
	});
	return file;
}

} // namespace ane
