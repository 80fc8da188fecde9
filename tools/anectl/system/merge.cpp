// SPDX-License-Identifier: GPL-2.0-only OR MIT
// anectl dt merge
#include "chip.h"
#include "host.h"

#include <command.h>
#include <json.h>

#include <ane/error.h>
#include <ane/file.h>
#include <ane/text.h>

#include <fmt/format.h>

namespace anectl
{
namespace
{

class Merge final : public Command
{
public:
	void declare(Options &options) override
	{
		options.argument("IN", input_, "A board's .dtb, as the kernel ships it");
		options.argument("OUT", output_, "The same tree with a Neural Engine");
		options.json(json_);
		options.footer(
			"Most people want 'anectl enable', which changes no boot file. A bad "
			"boot image\nstops every kernel: read the manual's page on the device "
			"tree first.");
	}

	ExitStatus run() override
	{
		std::string blob = readFile(input_, DeviceTree::maxSize);
		try {
			blob = merge(blob);
		} catch (const ane::Error &error) {
			throw ane::Error(error.code(), input_ + ": " + error.what());
		}
		ane::OutputFile file(output_);
		file.write(std::as_bytes(std::span(blob)));
		file.commit();
		report();
		return Success;
	}

private:
	std::string merge(const std::string &blob)
	{
		DeviceTree tree = DeviceTree::parse(blob);
		const Node *chosen = tree.root().child("chosen");
		if (chosen && chosen->find("asahi,m1n1-stage2-version"))
			throw ane::Error(EINVAL,
					 "m1n1 has filled this tree in for one boot, so it "
					 "can't be booted again; give a .dtb from /boot/dtb");
		tree.checkReferences();
		changes_ = tree.addEngine();
		chip_ = Chip::of(tree);
		if (!chip_)
			throw ane::Error(ENODEV,
					 "this chip has an overlay, but anectl lacks its entry");
		engine_ = tree.engine()->path();
		if (!changes_.any())
			return blob;

		std::string merged = tree.flatten();
		DeviceTree::parse(merged).checkReferences();
		return merged;
	}

	void report() const
	{
		if (json_) {
			Json::object({ { "chip", chip_->id },
				       { "engine", engine_ },
				       { "added", changes_.added },
				       { "enabled", changes_.enabled } })
				.print();
		} else if (changes_.any()) {
			fmt::print(stderr, "{}: added {} nodes and enabled {}, for the {}\n",
				   ane::printable(output_), changes_.added, changes_.enabled,
				   chip_->title());
		} else {
			fmt::print(stderr, "{}: the same as the input, which already has {}\n",
				   ane::printable(output_), ane::printable(engine_));
		}
		if (!chip_->proven)
			fmt::print(
				stderr,
				"anectl: warning: no checked result is on record for the {}. Try "
				"'anectl enable' before you boot this tree.\n",
				chip_->title());
	}

	std::string input_;
	std::string output_;
	bool json_ = false;
	const Chip *chip_ = nullptr;
	Changes changes_;
	std::string engine_;
};

} // namespace

std::unique_ptr<Command> makeDtMerge()
{
	return std::make_unique<Merge>();
}

} // namespace anectl
