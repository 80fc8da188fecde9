// SPDX-License-Identifier: GPL-2.0-only OR MIT
// ane-whisper: runs a command with the hook preloaded, and sees to it that the hook was reached.
#include <ane/error.h>
#include <ane/text.h>
#include <ane/unique_fd.h>
#include <ane/version.h>

#include <fmt/format.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <sstream>

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "report.h"

namespace ane::whisper
{
namespace
{

namespace fs = std::filesystem;

constexpr const char *usage = R"(usage: ane-whisper COMMAND [ARGUMENT...]

Runs a program that uses whisper.cpp, with Whisper's encoder on the Neural Engine:

    ane-whisper whisper-cli -m ggml-base.bin speech.wav

whisper.cpp must be 1.9.5 or later, and a shared library. Set ANE_SIM=m1 or m2 to
use a simulated engine.
)";

constexpr const char *needsShared =
	"whisper.cpp must be 1.9.5 or later, built with -DBUILD_SHARED_LIBS=ON and linked "
	"without -Bsymbolic";

/// A shell's statuses.
constexpr int cannotRun = 126;
constexpr int notFound = 127;

/// The loader only warns of a preload that it can't open, so open it here first.
fs::path findHook()
{
	void *hook = dlopen(ANE_WHISPER_HOOK, RTLD_NOW);
	link_map *map = nullptr;

	if (!hook || dlinfo(hook, RTLD_DI_LINKMAP, &map))
		throw Error(ENOENT, printable(dlerror()));
	return fs::canonical(map->l_name);
}

void preload(fs::path hook)
{
	// LD_PRELOAD has no way to quote its separators.
	if (hook.native().find_first_of(" :") != std::string::npos)
		hook = fmt::format("/proc/{}/fd/{}/{}", getpid(),
				   open(hook.parent_path().c_str(), O_PATH | O_CLOEXEC),
				   hook.filename().native());

	// Others stay first, which a sanitizer insists on.
	const char *others = getenv("LD_PRELOAD");
	setenv("LD_PRELOAD",
	       (others ? fmt::format("{}:{}", others, hook.native()).c_str() : hook.c_str()), 1);
	// Any value turns whisper.cpp's hook on.
	setenv("ANEFORGE_ENCODER", "ane-whisper", 1);
}

fs::path findProgram(const std::string &name)
{
	const char *path = getenv("PATH");
	std::istringstream folders(path && name.find('/') == std::string::npos ? path : "");
	std::error_code ignored;

	for (std::string folder; std::getline(folders, folder, ':');)
		if (fs::path file = fs::path(folder) / name;
		    fs::is_regular_file(file, ignored) && !access(file.c_str(), X_OK))
			return file;
	return name;
}

/// By the name of a function that only whisper.cpp's own messages hold, so stripping keeps it.
bool holdsWhisper(const fs::path &program)
{
	constexpr char mark[] = "whisper_model_load";
	const UniqueFd file(open(program.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
	const off_t size = lseek(file.get(), 0, SEEK_END);
	void *bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);

	if (bytes == MAP_FAILED)
		return false;
	const bool found = memmem(bytes, size, mark, sizeof(mark)) != nullptr;
	munmap(bytes, size);
	return found;
}

/// Gives the status of waitpid(). Signals sent to the launcher are passed on.
int runAndWait(char **command)
{
	sigset_t watched, before;

	sigemptyset(&watched);
	for (const int number : { SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2 })
		sigaddset(&watched, number);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &watched, &before);

	const pid_t child = fork();
	if (child < 0)
		throw Error::system(errno, "fork");
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		sigprocmask(SIG_SETMASK, &before, nullptr);
		execvp(command[0], command);

		const int code = errno;
		say(Error::system(code, printable(command[0])).what());
		_exit(code == ENOENT ? notFound : cannotRun);
	}

	int status = 0;
	while (!waitpid(child, &status, WNOHANG)) {
		siginfo_t info{};
		// What a terminal sends, it sends to the child too.
		if (sigwaitinfo(&watched, &info) > 0 && info.si_signo != SIGCHLD &&
		    info.si_code != SI_KERNEL)
			kill(child, info.si_signo);
	}
	return status;
}

/// A shell stops its loop only for a child that an interrupt has killed.
int dieOf(int number)
{
	const rlimit noCore{};
	sigset_t only;

	setrlimit(RLIMIT_CORE, &noCore);
	signal(number, SIG_DFL);
	raise(number);
	sigemptyset(&only);
	sigaddset(&only, number);
	sigprocmask(SIG_UNBLOCK, &only, nullptr);
	return 128 + number;
}

int launch(char **command)
{
	const std::string name = printable(command[0]);

	if (holdsWhisper(findProgram(command[0])))
		throw Error(ENOEXEC, fmt::format("{} has a static whisper.cpp, whose encoder can't "
						 "be replaced. {}",
						 name, needsShared));
	preload(findHook());

	std::string witness = fs::absolute(fs::temp_directory_path()) / "ane-whisper-XXXXXX";
	if (!mkdtemp(witness.data()))
		throw Error::system(errno, printable(witness));
	setenv(witnessVariable, witness.c_str(), 1);

	const int status = runAndWait(command);
	const bool reached = rmdir(witness.c_str()) != 0;
	const int killer = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	const int code = killer ? 0 : WEXITSTATUS(status);
	// A static whisper.cpp that does have the hook's stubs crashes when they refuse.
	const bool ranItsCourse = killer ? killer == SIGSEGV || killer == SIGABRT
					 : code != cannotRun && code != notFound;

	if (!reached && ranItsCourse)
		say(fmt::format(
			"{} never reached the hook, so nothing ran on the engine. If it did "
			"load a model, its whisper.cpp is static or too old: {}",
			name, needsShared));
	if (killer)
		return dieOf(killer);
	return code || reached ? code : EXIT_FAILURE;
}

} // namespace
} // namespace ane::whisper

int main(int argc, char **argv)
try {
	const std::string_view first = argc > 1 ? argv[1] : "-";

	if (first == "--help" || first == "-h") {
		fmt::print("{}", ane::whisper::usage);
		return 0;
	}
	if (first == "--version") {
		fmt::print("ane-whisper {}\n", ane::version());
		return 0;
	}
	if (first == "--" ? argc < 3 : first.starts_with('-')) {
		fmt::print(stderr, "{}", ane::whisper::usage);
		return 2;
	}
	return ane::whisper::launch(argv + (first == "--" ? 2 : 1));
} catch (const std::exception &error) {
	ane::whisper::say(ane::printable(error.what()));
	return EXIT_FAILURE;
}
