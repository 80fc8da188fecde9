// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "tensor_files.h"

#include "common.h"

#include <ane/npy.h>
#include <ane/text.h>

#include <fmt/format.h>

#include <sys/stat.h>

namespace anectl
{
namespace
{

struct Named {
	std::string name;
	std::string shape;
};

std::vector<Named> namesOf(const std::vector<ane::Tile> &tiles)
{
	std::vector<Named> all;
	all.reserve(tiles.size());
	for (const ane::Tile &tile : tiles)
		all.push_back({ tile.name, toString(tile.layout.shape) });
	return all;
}

std::vector<Named> namesOf(const std::vector<ane::ModelTensor> &tensors)
{
	std::vector<Named> all;
	all.reserve(tensors.size());
	for (const ane::ModelTensor &tensor : tensors)
		all.push_back({ tensor.name, ane::toString(tensor.dims) });
	return all;
}

struct Side {
	std::string owner;
	std::vector<Named> tensors;
	const char *noun;
	const char *option;
	/// What "-" stands for.
	const char *stream;

	std::string list() const
	{
		std::string text;
		for (const Named &tensor : tensors)
			text += fmt::format("{}'{}' ({})", text.empty() ? ": " : ", ",
					    ane::printable(tensor.name), tensor.shape);
		return fmt::format("{} has {}{}", owner, counted(tensors.size(), noun), text);
	}

	/// A name may hold '=' too, so the longest one that fits wins.
	std::optional<size_t> namedBy(const std::string &argument) const
	{
		std::optional<size_t> best;
		for (size_t i = 0; i < tensors.size(); i++)
			if (argument.starts_with(tensors[i].name + "=") &&
			    (!best || tensors[i].name.size() > tensors[*best].name.size()))
				best = i;
		return best;
	}
};

bool exists(const std::string &path)
{
	struct stat status = {};
	return stat(path.c_str(), &status) == 0;
}

bool looksNamed(const std::string &argument)
{
	const size_t equals = argument.find('=');
	return equals != std::string::npos && equals < argument.find('/') && !exists(argument);
}

std::vector<std::string> match(const Side &side, const std::vector<std::string> &arguments)
{
	std::vector<std::optional<std::string>> named(side.tensors.size());
	std::vector<std::string> unnamed;

	for (const std::string &argument : arguments) {
		if (const std::optional<size_t> index = side.namedBy(argument)) {
			const std::string &name = side.tensors[*index].name;
			if (named[*index])
				throw UsageError(fmt::format("{} '{}' is given twice", side.noun,
							     ane::printable(name)));
			named[*index] = argument.substr(name.size() + 1);
		} else if (looksNamed(argument)) {
			throw UsageError(fmt::format(
				"there is no {} named '{}'; {}. For a file with '=' in its name, "
				"start "
				"the path with ./",
				side.noun, argument.substr(0, argument.find('=')), side.list()));
		} else {
			unnamed.push_back(argument);
		}
	}
	if (arguments.size() != side.tensors.size())
		throw UsageError(fmt::format("{}. Give a file for each with {}; the command has {}",
					     side.list(), side.option,
					     counted(arguments.size(), "file")));

	std::vector<std::string> paths;
	auto next = unnamed.begin();
	for (const std::optional<std::string> &path : named) {
		paths.push_back(path ? *path : *next++);
		if (paths.back() == "-")
			paths.back() = side.stream;
		if (paths.back().empty())
			throw UsageError(fmt::format("{} needs the name of a file", side.option));
	}
	return paths;
}

bool sameInode(const std::string &first, const std::string &second, mode_t type)
{
	struct stat a = {};
	struct stat b = {};
	return stat(first.c_str(), &a) == 0 && stat(second.c_str(), &b) == 0 &&
	       (a.st_mode & S_IFMT) == type && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

void checkFile(const std::string &path, const ane::Layout &layout, const ane::Array &array)
{
	try {
		checkValues(layout, array.values);
	} catch (const ane::Error &error) {
		throw ane::Error(error.code(),
				 fmt::format("{}: {}", ane::printable(path), error.what()));
	}
}

template <typename Compiled>
std::vector<std::string> matchInputs(const Compiled &compiled,
				     const std::vector<std::string> &arguments)
{
	return match({ compiled.name(), namesOf(compiled.inputs()), "input", "-i", "/dev/stdin" },
		     arguments);
}

template <typename Compiled>
std::vector<std::string> matchOutputs(const Compiled &compiled,
				      const std::vector<std::string> &arguments)
{
	std::vector<std::string> paths = match(
		{ compiled.name(), namesOf(compiled.outputs()), "output", "-o", "/dev/stdout" },
		arguments);

	for (size_t i = 0; i < paths.size(); i++)
		for (size_t j = 0; j < i; j++)
			if (sameFile(paths[i], paths[j]))
				throw UsageError(fmt::format(
					"two outputs would go to {}: give each a file of its own",
					paths[i]));
	return paths;
}

ane::Error aboutInput(const std::string &name, const ane::Error &error)
{
	return { error.code(), fmt::format("input '{}': {}", ane::printable(name), error.what()) };
}

} // namespace

bool sameFile(const std::string &first, const std::string &second)
{
	if (exists(first))
		return sameInode(first, second, S_IFREG);

	const size_t a = first.rfind('/') + 1;
	const size_t b = second.rfind('/') + 1;
	return first.substr(a) == second.substr(b) &&
	       sameInode(first.substr(0, a) + ".", second.substr(0, b) + ".", S_IFDIR);
}

std::vector<ane::Array> readInputs(const ane::Program &program,
				   const std::vector<std::string> &arguments, ane::Values values)
{
	const std::vector<std::string> paths = matchInputs(program, arguments);
	std::vector<ane::Array> arrays;

	for (size_t i = 0; i < paths.size(); i++) {
		const ane::Tile &tensor = program.inputs()[i];
		try {
			arrays.push_back(ane::readNpy(paths[i], tensor.layout.shape).array);
			if (values == ane::Values::Checked)
				checkFile(paths[i], tensor.layout, arrays.back());
		} catch (const ane::Error &error) {
			throw aboutInput(tensor.name, error);
		}
	}
	return arrays;
}

std::vector<ane::DenseArray> readInputs(const ane::Model &model,
					const std::vector<std::string> &arguments)
{
	const std::vector<std::string> paths = matchInputs(model, arguments);
	std::vector<ane::DenseArray> arrays;

	for (size_t i = 0; i < paths.size(); i++) {
		const ane::ModelTensor &tensor = model.inputs()[i];
		try {
			arrays.push_back(ane::readDenseNpy(paths[i], tensor.dims));
		} catch (const ane::Error &error) {
			throw aboutInput(tensor.name, error);
		}
	}
	return arrays;
}

std::vector<std::string> outputPaths(const ane::Program &program,
				     const std::vector<std::string> &arguments)
{
	return matchOutputs(program, arguments);
}

std::vector<std::string> outputPaths(const ane::Model &model,
				     const std::vector<std::string> &arguments)
{
	return matchOutputs(model, arguments);
}

} // namespace anectl
