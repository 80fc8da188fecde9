// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "common.h"
#include "progress.h"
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
		program_.declareAny(options);
		options.list("-i,--input", "[NAME=]FILE", inputs_, "A .npy file for each input");
		options.list("-o,--output", "[NAME=]FILE", outputs_, "A .npy file for each output");
		options.flag("--raw", raw_, "Pass NaN to the engine, which reads it as infinity");
		options.number("--timeout", "MS", timeout_, 1, UINT32_MAX,
			       "Each job's deadline, within the limits that 'anectl info' shows");
		device_.declare(options);
		options.footer(
			"Files without names go to the tensors in the order that 'anectl inspect' "
			"lists.\nA model's outputs have the types and shapes of its source, and a "
			"program's are\nfloat16, N x C x H x W. They are written only if all goes "
			"well.\n\n"
			"  anectl run net.anem -i image.npy -o logits.npy\n"
			"  anectl run add.hwx -i a.npy -i b.npy -o sum.npy");
	}

	ExitStatus run() override
	{
		std::visit([this](const auto &compiled) { execute(compiled, pathsFor(compiled)); },
			   program_.readAny());
		return Success;
	}

private:
	template <typename Compiled>
	std::vector<std::string> pathsFor(const Compiled &compiled) const
	{
		std::vector<std::string> paths = outputPaths(compiled, outputs_);
		for (const std::string &path : paths)
			if (sameFile(program_.path(), path))
				throw UsageError(path +
						 " is the program: give the output another file");
		return paths;
	}

	void execute(const ane::Program &program, const std::vector<std::string> &paths) const
	{
		const ane::Values values = raw_ ? ane::Values::Raw : ane::Values::Checked;
		std::vector<ane::Array> inputs = readInputs(program, inputs_, values);

		ane::Network network = device_.open().load(program);
		warnOfOverreach(program);
		for (size_t i = 0; i < inputs.size(); i++)
			network.input(i).write(std::exchange(inputs[i], {}).values, values);
		network.run({ .timeout = std::chrono::milliseconds(timeout_) });

		std::vector<ane::OutputFile> files(paths.begin(), paths.end());
		for (size_t i = 0; i < files.size(); i++)
			files[i].write(ane::encodeNpy(network.output(i).readArray()));
		ane::OutputFile::commit(files);
	}

	void execute(const ane::Model &model, const std::vector<std::string> &paths) const
	{
		if (raw_)
			throw UsageError("--raw is for programs: a model takes no NaN");
		std::vector<ane::DenseArray> inputs = readInputs(model, inputs_);

		ane::LoadedModel network = device_.open().load(model);
		for (size_t i = 0; i < inputs.size(); i++)
			network.input(i).write(inputs[i].type, std::exchange(inputs[i].bytes, {}));
		network.run({ .timeout = std::chrono::milliseconds(timeout_) },
			    ProgressLine("Simulating").reporter());

		// A pipe can't take back a good output if a later one has overflowed.
		std::vector<std::vector<std::byte>> values;
		for (const ane::LoadedTensor &output : network.outputs())
			output.read(output.type(),
				    values.emplace_back(output.elements() * sizeOf(output.type())));

		std::vector<ane::OutputFile> files(paths.begin(), paths.end());
		for (size_t i = 0; i < files.size(); i++) {
			const ane::ModelTensor &tensor = model.outputs()[i];
			files[i].write(ane::encodeNpyHeader(tensor.type, tensor.dims));
			files[i].write(values[i]);
		}
		ane::OutputFile::commit(files);
	}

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
