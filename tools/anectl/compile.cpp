// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "common.h"
#include "progress.h"
#include "tensor_files.h"

#include <ane/compiler.h>

#include <fmt/format.h>

#include <charconv>

namespace anectl
{
namespace
{

/// Such as "1x3x224x224".
std::optional<ane::Dims> parseDims(std::string_view text)
{
	const char *end = text.data() + text.size();
	ane::Dims dims;

	if (text == ane::toString(dims))
		return dims;
	for (const char *next = text.data();; next++) {
		const auto [stop, error] = std::from_chars(next, end, dims.emplace_back());

		if (error != std::errc() || dims.back() < 1 || (stop != end && *stop != 'x'))
			return {};
		if (stop == end)
			return dims;
		next = stop;
	}
}

class Compile final : public Command
{
public:
	void declare(Options &options) override
	{
		options.argument("MODEL", source_, "An .onnx file");
		options.text("-o,--output", "FILE", output_, "The .anem file to write");
		options.text("--target", "m1|m2", target_,
			     "The family of chips (default: that of this machine's engine)");
		options.list("--shape", "NAME=1x3x224x224", shapes_,
			     "Fix the dynamic axes of an input");
		options.list("--plain", "NAME", plain_,
			     "Keep an input or output in row-major order, so that it can be bound");
		options.footer("Nothing is written unless the whole model compiles.\n\n"
			       "  anectl compile net.onnx -o net.anem --shape image=1x3x224x224");
	}

	ExitStatus run() override
	{
		if (output_.empty())
			throw UsageError("name the file to write, with -o MODEL.anem");
		if (output_ == "-")
			output_ = "/dev/stdout";
		if (sameFile(source_, output_))
			throw UsageError(output_ + " is the source: give the output another file");

		ane::CompileOptions options;
		options.shapes = shapes();
		options.plain = { plain_.begin(), plain_.end() };

		const std::optional<ane::Generation> chosen = target();
		options.target = chosen.value_or(ane::Generation::H13);
		compile(options).write(output_);
		if (!chosen)
			fmt::print(stderr,
				   "anectl: note: this machine has no engine, so the model is "
				   "for m1; --target m2 gives the other family\n");
		return Success;
	}

private:
	ane::Model compile(ane::CompileOptions options) const
	{
		ProgressLine line("Compiling");
		const ane::Graph graph = ane::readOnnx(source_);

		for (const std::string &path : graph.dataFiles)
			if (sameFile(path, output_))
				throw UsageError(output_ + " holds the source's weights: give the "
							   "output another file");
		options.progress = line.reporter();
		return ane::compile(graph, options);
	}

	std::optional<ane::Generation> target() const
	{
		if (target_.empty())
			return ane::defaultTarget();
		if (target_ == "m1" || target_ == "M1" || target_ == "h13")
			return ane::Generation::H13;
		if (target_ == "m2" || target_ == "M2" || target_ == "h14")
			return ane::Generation::H14;
		throw UsageError(fmt::format("--target takes m1 or m2, not '{}'", target_));
	}

	std::map<std::string, ane::Dims> shapes() const
	{
		std::map<std::string, ane::Dims> all;

		for (const std::string &shape : shapes_) {
			// A name may hold '=' too.
			const size_t equals = shape.rfind('=');
			const std::optional<ane::Dims> dims = parseDims(shape.substr(equals + 1));

			if (equals == std::string::npos || !dims)
				throw UsageError(
					fmt::format("--shape takes a name and sizes from 1 up, "
						    "such as image=1x3x224x224, not '{}'",
						    shape));
			if (!all.emplace(shape.substr(0, equals), *dims).second)
				throw UsageError(fmt::format("the shape of '{}' is given twice",
							     shape.substr(0, equals)));
		}
		return all;
	}

	std::string source_;
	std::string output_;
	std::string target_;
	std::vector<std::string> shapes_;
	std::vector<std::string> plain_;
};

} // namespace

std::unique_ptr<Command> makeCompile()
{
	return std::make_unique<Compile>();
}

} // namespace anectl
