// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "common.h"
#include "tensor_files.h"

#include <ane/file.h>
#include <ane/npy.h>

namespace anectl
{
namespace
{

class Run final : public Command
{
public:
	void declare(Options &options) override
	{
		program_.declare(options);
		options.list("-i,--input", "[NAME=]FILE", inputs_, "A .npy file for each input");
		options.list("-o,--output", "[NAME=]FILE", outputs_, "A .npy file for each output");
		options.flag("--raw", raw_, "Pass NaN to the engine, which reads it as infinity");
		options.number("--timeout", "MS", timeout_, 1, UINT32_MAX,
			       "The job's deadline, within the limits that 'anectl info' shows");
		device_.declare(options);
		options.footer(
			"Files without names go to the tensors in the order that 'anectl inspect' "
			"lists.\nOutputs are float16, N x C x H x W, and are written only if "
			"all goes well.\n\n"
			"  anectl run add.hwx -i a.npy -i b.npy -o sum.npy");
	}

	ExitStatus run() override
	{
		const ane::Program program = program_.read();
		const std::vector<std::string> paths = outputPaths(program, outputs_);
		for (const std::string &path : paths)
			if (sameFile(program_.path(), path))
				throw UsageError(path +
						 " is the program: give the output another file");
		const ane::Values values = raw_ ? ane::Values::Raw : ane::Values::Checked;
		std::vector<ane::Array> inputs = readInputs(program, inputs_, values);

		ane::Network network = device_.open().load(program);
		warnOfOverreach(program);
		for (size_t i = 0; i < inputs.size(); i++)
			network.input(i).write(std::exchange(inputs[i], {}).values, values);
		network.run({ .timeout = std::chrono::milliseconds(timeout_) });

		std::vector<ane::OutputFile> files;
		files.reserve(paths.size());
		for (const std::string &path : paths)
			files.emplace_back(path);
		for (size_t i = 0; i < files.size(); i++)
			files[i].write(ane::encodeNpy(network.output(i).readArray()));
		ane::OutputFile::commit(files);
		return Success;
	}

private:
	ProgramChoice program_;
	DeviceChoice device_;
	std::vector<std::string> inputs_;
	std::vector<std::string> outputs_;
	uint32_t timeout_ = 0;
	bool raw_ = false;
};

} // namespace

std::unique_ptr<Command> makeRun()
{
	return std::make_unique<Run>();
}

} // namespace anectl
