// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "common.h"
#include "tensor_files.h"

namespace anectl
{
namespace
{

class Convert final : public Command
{
public:
	void declare(Options &options) override
	{
		program_.declare(options);
		options.optionalArgument("OUTPUT", output_, "The .anec or .hwx file to write");
		options.text("-o,--output", "FILE", outputOption_, "The same, as anecc takes it");
		options.footer(
			"An .anec file has its outputs from tile 4 and then its inputs, whichever "
			"compiler made\nthe program, because old tools bind them by position. A "
			"name that ends in "
			".hwx\ngets that format, which also holds M2 programs.\n\n"
			"  anectl convert model.hwx model.anec");
	}

	ExitStatus run() override
	{
		if (output_.empty() == outputOption_.empty())
			throw UsageError("name the .anec file to write, once");
		const std::string &path = output_.empty() ? outputOption_ : output_;
		const ane::Program program = program_.read();

		if (sameFile(program_.path(), path))
			throw UsageError(path + " is the program: give the result another file");
		(path.ends_with(".hwx") ? ane::writeHwx : ane::writeAnec)(program, path);
		return Success;
	}

private:
	ProgramChoice program_;
	std::string output_;
	std::string outputOption_;
};

} // namespace

std::unique_ptr<Command> makeConvert()
{
	return std::make_unique<Convert>();
}

} // namespace anectl
