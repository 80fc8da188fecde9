// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "host.h"

#include <ane/error.h>
#include <ane/file.h>
#include <ane/unique_fd.h>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include <dirent.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

namespace anectl
{
namespace
{

constexpr size_t maxLine = 4096;
constexpr size_t maxOutput = size_t{ 64 } << 20;

std::string readAll(int fd, size_t limit, const std::string &name)
{
	std::string content;
	std::array<char, 16384> block;
	while (const ssize_t count = read(fd, block.data(), block.size())) {
		if (count < 0)
			throw ane::Error::system(errno, name);
		content.append(block.data(), count);
		if (content.size() > limit)
			throw ane::Error(EFBIG, fmt::format("{}: larger than the limit of {} MiB",
							    name, limit >> 20));
	}
	return content;
}

void syncFile(const std::string &path)
{
	const ane::UniqueFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
	if (!fd || fsync(fd.get()) != 0)
		throw ane::Error::system(errno, "can't flush " + path);
}

std::string folderOf(const std::string &path)
{
	const size_t slash = path.rfind('/');
	return slash == std::string::npos ? "." : path.substr(0, slash + 1);
}

/// Files in place of pipes, so that neither side can block the other.
ane::UniqueFd memoryFile(std::string_view content)
{
	ane::UniqueFd fd(memfd_create("anectl", MFD_CLOEXEC));
	if (!fd || pwrite(fd.get(), content.data(), content.size(), 0) != std::ssize(content))
		throw ane::Error::system(errno, "can't make a temporary file");
	return fd;
}

} // namespace

bool exists(const std::string &path)
{
	return access(path.c_str(), F_OK) == 0;
}

std::string readFile(const std::string &path, size_t limit)
{
	const ane::UniqueFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
	if (!fd)
		throw ane::Error::system(errno, path);
	return readAll(fd.get(), limit, path);
}

std::optional<std::string> readLine(const std::string &path)
{
	try {
		const std::string content = readFile(path, maxLine);
		return content.substr(0, content.find_first_of(std::string_view("\n\0", 2)));
	} catch (const ane::Error &) {
		return {};
	}
}

std::vector<std::string> listFolder(const std::string &path)
{
	std::vector<std::string> names;
	const std::unique_ptr<DIR, int (*)(DIR *)> folder(opendir(path.c_str()), closedir);
	while (const dirent *entry = folder ? readdir(folder.get()) : nullptr)
		if (entry->d_name[0] != '.')
			names.emplace_back(entry->d_name);
	std::sort(names.begin(), names.end());
	return names;
}

std::string realPath(const std::string &path)
{
	std::array<char, PATH_MAX> resolved;
	return realpath(path.c_str(), resolved.data()) ? resolved.data() : "";
}

void makeFolders(const std::string &path)
{
	for (size_t end = 0; end != std::string::npos;) {
		end = path.find('/', end + 1);
		const std::string folder = path.substr(0, end);
		if (exists(folder))
			continue;
		if (mkdir(folder.c_str(), 0755) != 0)
			throw ane::Error::system(errno, "can't create " + folder);
		syncFile(folder + "/..");
	}
}

void writeDurably(const std::string &path, std::string_view content)
{
	ane::OutputFile file(path);
	file.write(std::as_bytes(std::span(content)));
	file.commit();
	syncFile(folderOf(path));
}

void removeDurably(const std::string &path)
{
	if (unlink(path.c_str()) == 0)
		syncFile(folderOf(path));
	else if (errno != ENOENT)
		throw ane::Error::system(errno, "can't remove " + path);
}

Outcome execute(const Process &process)
{
	const std::string &name = process.arguments.front();
	std::vector<std::string> arguments = process.arguments;
	std::vector<char *> argv(arguments.size() + 1);
	std::transform(arguments.begin(), arguments.end(), argv.begin(),
		       [](std::string &argument) { return argument.data(); });

	const ane::UniqueFd input = memoryFile(process.input);
	const ane::UniqueFd output = memoryFile("");
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
	if (!process.showErrors)
		posix_spawn_file_actions_adddup2(&actions, output.get(), STDERR_FILENO);

	std::fflush(stdout);
	pid_t pid = 0;
	int error = ENOENT;
	for (const char *folder : { "", "/usr/sbin/", "/sbin/" })
		if (error == ENOENT || error == EACCES)
			error = posix_spawnp(&pid, (folder + name).c_str(), &actions, nullptr,
					     argv.data(), environ);
	posix_spawn_file_actions_destroy(&actions);
	if (error == ENOENT)
		return { 127, name + " is not installed" };

	int status = 0;
	if (error || waitpid(pid, &status, 0) < 0)
		throw ane::Error::system(error ? error : errno, "can't run " + name);
	lseek(output.get(), 0, SEEK_SET);
	return { WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
		 readAll(output.get(), maxOutput, name + "'s output") };
}

void mustExecute(const std::vector<std::string> &arguments)
{
	Outcome outcome = execute({ arguments });
	if (outcome.succeeded())
		return;
	std::string command;
	for (const std::string &argument : arguments)
		command += (command.empty() ? "" : " ") + argument;
	outcome.output.erase(outcome.output.find_last_not_of('\n') + 1);
	throw ane::Error(EIO, fmt::format("'{}' failed: {}", command, outcome.output));
}

std::string shellWord(std::string_view text)
{
	const auto plain = [](unsigned char letter) {
		return std::isalnum(letter) ||
		       std::string_view("+-./_").find(letter) != std::string::npos;
	};
	if (!text.empty() && std::ranges::all_of(text, plain))
		return std::string(text);

	std::string quoted = "'";
	for (const char letter : text)
		quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
	return quoted + "'";
}

void requireRoot(std::string_view command)
{
	if (geteuid() != 0)
		throw ane::Error(EPERM, fmt::format("this needs root: sudo anectl {}", command));
}

} // namespace anectl
