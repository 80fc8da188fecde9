// SPDX-License-Identifier: GPL-2.0-only OR MIT
// anectl firmware
#include "host.h"
#include "machine.h"

#include <command.h>
#include <json.h>

#include <ane/error.h>
#include <ane/text.h>
#include <ane/unique_fd.h>

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include <fcntl.h>
#include <sys/stat.h>

namespace anectl
{
namespace
{

constexpr const char *restoreArchive =
	"https://updates.cdn-apple.com/2023SummerFCS/fullrestores/032-69606/"
	"D3E05CDF-E105-434C-A4A1-4E3DC7668DD0/UniversalMac_13.5_22G74_Restore.ipsw";

constexpr std::string_view zipMagic = "PK";
constexpr std::string_view machOMagic = "\xcf\xfa\xed\xfe";

enum class DerTag : uint8_t {
	OctetString = 0x04,
	Ia5String = 0x16,
	Sequence = 0x30,
};

/// Takes one DER element off the front of @p rest, and returns its content.
std::string_view takeElement(std::string_view &rest, DerTag tag)
{
	const auto take = [&rest](size_t count) {
		if (count > rest.size())
			throw ane::Error(EINVAL, "the .im4p file is cut short");
		const std::string_view front = rest.substr(0, count);
		rest.remove_prefix(count);
		return front;
	};
	const auto takeByte = [&take] { return static_cast<uint8_t>(take(1).front()); };

	if (takeByte() != static_cast<uint8_t>(tag))
		throw ane::Error(EINVAL, "not a restore archive (.ipsw) or an .im4p file");
	size_t length = takeByte();
	if (length & 0x80) {
		const std::string_view digits = take(length & 0x7f);
		length = 0;
		for (const char digit : digits)
			length = std::min(length, maxFirmwareSize) << 8 |
				 static_cast<uint8_t>(digit);
	}
	return take(length);
}

/// An .im4p is a sequence of "IM4P", a type, a description and the image.
std::string_view unwrap(std::string_view file)
{
	if (file.starts_with(machOMagic))
		return file;
	std::string_view fields = takeElement(file, DerTag::Sequence);
	if (takeElement(fields, DerTag::Ia5String) != "IM4P")
		throw ane::Error(EINVAL, "not a restore archive (.ipsw) or an .im4p file");
	takeElement(fields, DerTag::Ia5String);
	takeElement(fields, DerTag::Ia5String);
	return takeElement(fields, DerTag::OctetString);
}

bool isArchive(const std::string &source)
{
	if (source.starts_with("http://") || source.starts_with("https://"))
		return true;
	struct stat status = {};
	if (stat(source.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
		return false;
	const ane::UniqueFd fd(open(source.c_str(), O_RDONLY | O_CLOEXEC));
	std::array<char, zipMagic.size()> start{};
	return read(fd.get(), start.data(), start.size()) > 0 &&
	       std::string_view(start.data(), start.size()) == zipMagic;
}

/// In another program, since loading libcurl and libzip would slow the start of every command.
std::string extract(const std::string &archive, const std::string &member)
{
	const std::string self = realPath("/proc/self/exe");
	const std::string helper = self.substr(0, self.rfind('/') + 1) + ANE_UNZIP;
	Outcome outcome = execute({ .arguments = { helper, archive, member }, .showErrors = true });
	if (outcome.notInstalled())
		throw ane::Error(ENOENT, outcome.output + "; install anectl again");
	if (!outcome.succeeded())
		throw ane::Error(EIO, "the firmware was not installed");
	return std::move(outcome.output);
}

class FirmwareCommand final : public Command
{
public:
	void declare(Options &options) override
	{
		options.optionalArgument("SOURCE", source_,
					 "A restore archive (.ipsw) or its URL, or an .im4p file");
		options.flag("--download", download_,
			     "Fetch it from Apple: about 5 MB of the macOS 13.5 restore archive");
		options.text("--chip", "CHIP", chip_, "For this chip, such as t6021, and not ours");
		options.text("--dir", "DIR", folder_, "Install under DIR, and not /lib/firmware");
		options.text("--sha256", "HEX", sha256_,
			     "Expect this image, as the driver's firmware_sha256 does");
		options.json(json_);
		options.footer(
			"Only the M2 family needs firmware. With no SOURCE and no --download, "
			"this checks\nwhat is installed, and uses no network.");
	}

	ExitStatus run() override
	{
		checkUsage();
		const Chip &chip = chooseChip();
		if (!chip.firmware) {
			report(chip, {}, fmt::format("The {} needs no firmware.", chip.title()));
			return Success;
		}
		if (download_ || !source_.empty()) {
			install(chip, download_ ? restoreArchive : source_);
			return Success;
		}

		const InstalledFirmware installed = InstalledFirmware::find(*chip.firmware);
		report(chip, installed,
		       installed.right
			       ? installed.path + " is the firmware that the driver expects."
			       : installed.problem(*chip.firmware));
		if (!installed.right && !json_)
			fmt::print("Run: {}\n", ane::printable(installed.fix()));
		return installed.right ? Success : Failure;
	}

private:
	void checkUsage()
	{
		if (download_ && !source_.empty())
			throw UsageError("give SOURCE or --download, not both");
		if (!download_ && source_.empty() && !(folder_.empty() && sha256_.empty()))
			throw UsageError("--dir and --sha256 need SOURCE or --download");
		std::transform(sha256_.begin(), sha256_.end(), sha256_.begin(),
			       [](unsigned char digit) { return std::tolower(digit); });
		if (!sha256_.empty() &&
		    (sha256_.size() != 64 ||
		     sha256_.find_first_not_of("0123456789abcdef") != std::string::npos))
			throw UsageError("--sha256 takes 64 hexadecimal digits");
	}

	const Chip &chooseChip() const
	{
		if (!chip_.empty()) {
			if (const Chip *chip = Chip::find(chip_))
				return *chip;
			throw UsageError(fmt::format("--chip takes one of {}, not '{}'",
						     Chip::allIds(), chip_));
		}
		const DeviceTree tree = DeviceTree::live();
		if (const Chip *chip = Chip::of(tree))
			return *chip;
		throw ane::Error(ENODEV, unknownChip(tree) + ". Name a chip with --chip.");
	}

	void install(const Chip &chip, const std::string &source) const
	{
		const Firmware &firmware = *chip.firmware;
		if (folder_.empty())
			requireRoot(download_ ? "firmware --download" : "firmware SOURCE");

		const std::string file = isArchive(source) ? extract(source, firmware.member())
							   : readFile(source, maxFirmwareSize);
		std::string_view image;
		try {
			image = unwrap(file);
		} catch (const ane::Error &error) {
			throw ane::Error(error.code(), source + ": " + error.what());
		}
		const std::string found = sha256(image);
		const std::string expected = sha256_.empty() ? firmware.sha256 : sha256_;
		if (found != expected)
			throw ane::Error(
				EINVAL, fmt::format("{}: the image's SHA-256 is {}, not {}. The {} "
						    "needs {} of macOS 13.5 (22G74).",
						    source, found, expected, chip.title(),
						    firmware.member()));

		// Whatever the caller's mask, "anectl doctor" must be able to read it.
		umask(022);
		const std::string path =
			(folder_.empty() ? firmwareFolder : folder_) + "/" + firmware.name();
		makeFolders(path.substr(0, path.rfind('/')));
		writeDurably(path, image);
		report(chip, { path, found, true }, "Installed " + path);

		if (!folder_.empty())
			return;
		const InstalledFirmware first = InstalledFirmware::find(firmware);
		if (first.path != path && first.sha256 != found)
			throw ane::Error(EEXIST, fmt::format("the kernel finds {} first, which is "
							     "another image. Remove it.",
							     first.path));
	}

	void report(const Chip &chip, const InstalledFirmware &file, const std::string &text) const
	{
		const bool there = !file.path.empty();
		if (json_)
			Json::object({ { "chip", chip.id },
				       { "needed", chip.firmware != nullptr },
				       { "ok", file.right || !chip.firmware },
				       { "path", there ? Json(file.path) : Json() },
				       { "sha256", there ? Json(file.sha256) : Json() } })
				.print();
		else
			fmt::print("{}\n", ane::printable(text));
	}

	std::string source_;
	std::string chip_;
	std::string folder_;
	std::string sha256_;
	bool download_ = false;
	bool json_ = false;
};

} // namespace

std::unique_ptr<Command> makeFirmware()
{
	return std::make_unique<FirmwareCommand>();
}

} // namespace anectl
