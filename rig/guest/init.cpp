// SPDX-License-Identifier: GPL-2.0-only OR MIT
//
// The guest's first process: mounts, loads modules, runs the command, reports, and powers off.
// Its orders are the files of /.rig, which rig/anerig/guest.py writes. It is linked statically and
// starts no helper, because each exec costs the emulated debug kernel a tenth of a second.

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <poll.h>
#include <pty.h>
#include <sys/klog.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ane_control.h"

namespace
{

// Both directions of the port carry frames: a kind, a 32-bit length, and that many bytes.
enum class Frame : char {
	Input = 'I', // empty at the end of the input
	Started = 'S',
	Output = 'O',
	Error = 'E',
	Status = 'X',
	Failure = 'F',
	Done = 'D',
};
constexpr size_t frameHeader = 5;
constexpr size_t chunk = 16384;

int port = -1;

void writeAll(int fd, std::string_view data)
{
	while (!data.empty()) {
		const ssize_t written = write(fd, data.data(), data.size());
		if (written >= 0)
			data.remove_prefix(written);
		else if (errno != EINTR && errno != ENOMEM) // a test may be failing allocations
			return;
	}
}

void send(Frame kind, std::string_view data = {})
{
	const auto size = static_cast<uint32_t>(data.size());
	std::string frame(1, static_cast<char>(kind));
	frame.append(reinterpret_cast<const char *>(&size), sizeof(size)).append(data);
	writeAll(port, frame);
}

// Appends one read's worth. False at the end, or if nothing is waiting.
bool readSome(int fd, std::string &data)
{
	char buffer[chunk];
	const ssize_t size = read(fd, buffer, sizeof(buffer));
	data.append(buffer, std::max<ssize_t>(size, 0));
	return size > 0;
}

std::string readFile(const std::string &path)
{
	std::string data;
	const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
	while (readSome(fd, data)) {
	}
	close(fd);
	return data;
}

void writeFile(const char *path, std::string_view data)
{
	const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
	writeAll(fd, data);
	close(fd);
}

// The NUL-terminated words of one of the runner's files; none if it is absent.
std::vector<std::string> orders(const std::string &name)
{
	const std::string data = readFile("/.rig/" + name);
	std::vector<std::string> words;
	for (size_t at = 0; at < data.size(); at += words.back().size() + 1)
		words.emplace_back(data.c_str() + at);
	return words;
}

[[noreturn]] void powerOff()
{
	constexpr int readAll = 3, bufferSize = 10;
	std::string log(std::max(klogctl(bufferSize, nullptr, 0), 0), '\0');
	log.resize(std::max(klogctl(readAll, log.data(), static_cast<int>(log.size())), 0));
	writeFile("/.rig/log", log);
	writeFile("/.rig/tainted", readFile("/proc/sys/kernel/tainted"));
	sync();
	send(Frame::Done);
	reboot(RB_POWER_OFF);
	_exit(1);
}

void require(bool condition, const std::string &action)
{
	if (condition)
		return;
	const std::string message = "cannot " + action + ": " + strerror(errno);
	if (port < 0)
		fprintf(stderr, "<0>init: %s\n", message.c_str());
	send(Frame::Failure, message);
	powerOff();
}

void mountAt(const std::string &path, const char *type, const char *options = nullptr,
	     const char *source = nullptr)
{
	mkdir(path.c_str(), 0755);
	require(mount(source ? source : type, path.c_str(), type, 0, options) == 0,
		"mount " + path);
}

void openPort()
{
	glob_t found;
	while (glob("/dev/vport*", 0, nullptr, &found) != 0)
		usleep(5000);
	// The node appears before the port is ready.
	while ((port = open(found.gl_pathv[0], O_RDWR | O_CLOEXEC)) < 0)
		usleep(5000);
	globfree(&found);

	// Until the host's side is open, a read gives the end of the file.
	pollfd writable{ port, POLLOUT, 0 };
	while (poll(&writable, 1, -1) < 0 || writable.revents != POLLOUT)
		usleep(5000);
}

void mountAll()
{
	mountAt("/proc", "proc");
	mountAt("/sys", "sysfs");
	mountAt("/sys/kernel/debug", "debugfs");
	mountAt("/sys/kernel/tracing", "tracefs");
	mountAt("/sys/fs/cgroup", "cgroup2");
	mountAt("/dev/pts", "devpts");
	mountAt("/dev/shm", "tmpfs");
	mountAt("/tmp", "tmpfs", "size=90%");
	mountAt("/run", "tmpfs", "mode=755");

	const auto shares = orders("shares");
	for (size_t i = 0; i + 2 < shares.size(); i += 3)
		mountAt(shares[i + 1], "9p", shares[i + 2].c_str(), shares[i].c_str());

	require(!symlink("/proc/self/fd", "/dev/fd") && !symlink("fd/0", "/dev/stdin") &&
			!symlink("fd/1", "/dev/stdout") && !symlink("fd/2", "/dev/stderr"),
		"make the links in /dev");
}

void *mapControlWindow()
{
	const int fd = open(ANE_CONTROL_DEVICE, O_RDWR | O_CLOEXEC);
	void *window = mmap(nullptr, ANE_CONTROL_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	require(window != MAP_FAILED, "map the model's control window");
	close(fd);
	return window;
}

// The order holds each module's file and then its parameters.
void loadModules(const std::string &order)
{
	const auto modules = orders(order);
	for (size_t i = 0; i + 1 < modules.size(); i += 2) {
		const int fd = open(modules[i].c_str(), O_RDONLY | O_CLOEXEC);
		require(fd >= 0 && syscall(SYS_finit_module, fd, modules[i + 1].c_str(), 0) == 0,
			"load " + modules[i]);
		close(fd);
		writeFile("/sys/kernel/debug/rig/settle", "1");
	}
}

// A kernel whose 9p is in modules starts us in an initramfs that holds them.
void enterRoot()
{
	const auto options = orders("root");
	if (options.empty())
		return;
	loadModules("boot");
	mountAt("/root", "9p", options[0].c_str(), "root");
	require(!chdir("/root") && !mount(".", "/", nullptr, MS_MOVE, nullptr) && !chroot("."),
		"enter the root");
}

// The tree may lack some of the domains, which are then not the kernel's to turn off.
void deferPowerOffs(void *window)
{
	char labels[ANE_CONTROL_TEXT_SIZE];
	require(ane_control_request(window, ANE_CONTROL_REQUEST_GET, "on_at_boot", labels),
		"ask the model for its domains");
	for (char *rest = labels; const char *label = strsep(&rest, " ");)
		writeFile("/sys/kernel/debug/rig/defer_off", label);
}

// The command, and our ends of its streams. A port can be opened only once, so the command gets
// pipes, which also let it open /dev/stdout.
class Command
{
public:
	Command()
	{
		sigset_t child;
		sigemptyset(&child);
		sigaddset(&child, SIGCHLD);
		sigprocmask(SIG_BLOCK, &child, nullptr);
		children_ = signalfd(-1, &child, SFD_CLOEXEC);

		auto words = orders("command");
		auto environment = orders("environment");
		pid_ = forkWithStreams(orders("terminal"));
		require(pid_ >= 0, "start the command");
		if (pid_ == 0) {
			sigprocmask(SIG_UNBLOCK, &child, nullptr);
			execute(words, environment);
		}
		for (const int fd : { input_, output_, error_ })
			fcntl(fd, F_SETFL, O_NONBLOCK);
	}

	// Carries the streams until the command ends, and gives its status as a shell would.
	int wait()
	{
		for (;;) {
			pollfd fds[] = {
				{ output_, POLLIN, 0 },
				{ error_, POLLIN, 0 },
				{ pending_.empty() ? port : -1, POLLIN, 0 },
				{ pending_.empty() ? -1 : input_, POLLOUT, 0 },
				{ children_, POLLIN, 0 },
			};
			poll(fds, std::size(fds), -1);
			if (fds[0].revents)
				forward(output_, Frame::Output);
			if (fds[1].revents)
				forward(error_, Frame::Error);
			if (fds[2].revents)
				readSome(port, received_);
			feed();
			if (const int status = fds[4].revents ? reap() : -1; status >= 0)
				return status;
		}
	}

	// Ends what the command left running, and sends the last of its output.
	void finish()
	{
		kill(-1, SIGKILL);
		while (forward(output_, Frame::Output) || forward(error_, Frame::Error)) {
		}
		for (int tries = 0; tries < 500 && waitpid(-1, nullptr, WNOHANG) >= 0; tries++)
			usleep(10000);
	}

private:
	pid_t forkWithStreams(const std::vector<std::string> &terminal)
	{
		if (terminal.size() == 2) {
			winsize size{};
			size.ws_col = std::stoi(terminal[0]);
			size.ws_row = std::stoi(terminal[1]);
			const pid_t pid = forkpty(&output_, nullptr, nullptr, &size);
			input_ = pid > 0 ? dup(output_) : -1;
			return pid;
		}

		int pipes[3][2];
		for (auto &ends : pipes)
			require(pipe2(ends, O_CLOEXEC) == 0, "make a pipe");
		const pid_t pid = fork();
		for (int fd = 0; fd < 3; fd++) {
			const int theirs = pipes[fd][fd != STDIN_FILENO];
			if (pid == 0)
				dup2(theirs, fd);
			close(theirs);
		}
		if (pid == 0)
			setsid();
		input_ = pipes[0][1];
		output_ = pipes[1][0];
		error_ = pipes[2][0];
		return pid;
	}

	[[noreturn]] static void execute(std::vector<std::string> &words,
					 std::vector<std::string> &environment)
	{
		clearenv();
		for (std::string &setting : environment)
			putenv(setting.data());
		std::vector<char *> argv(words.size() + 1);
		std::ranges::transform(words, argv.begin(), [](auto &word) { return word.data(); });
		execvp(argv[0], argv.data());
		const int error = errno;
		fprintf(stderr, "rig: %s: %s\n", argv[0], strerror(error));
		_exit(error == ENOENT ? 127 : 126);
	}

	static void shut(int &fd)
	{
		close(fd);
		fd = -1;
	}

	static bool forward(int &fd, Frame kind)
	{
		std::string data;
		errno = 0;
		if (readSome(fd, data))
			send(kind, data);
		else if (errno != EAGAIN)
			shut(fd);
		return !data.empty();
	}

	// Writes as much input as the command will take. What it has closed is dropped.
	void feed()
	{
		for (;;) {
			if (!pending_.empty()) {
				const ssize_t size =
					write(input_, pending_.data(), pending_.size());
				if (size < 0 && errno == EAGAIN)
					return;
				pending_.erase(0, size < 0 ? std::string::npos : size);
				continue;
			}
			uint32_t size = 0;
			if (received_.size() >= frameHeader)
				memcpy(&size, received_.data() + 1, sizeof(size));
			if (received_.size() < frameHeader + size)
				return;
			pending_ = received_.substr(frameHeader, size);
			received_.erase(0, frameHeader + size);
			if (size == 0)
				shut(input_);
		}
	}

	// Collects orphans too. Negative while the command runs.
	int reap() const
	{
		std::string signals;
		readSome(children_, signals);
		int status = 0;
		for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
			if (pid == pid_)
				return WIFEXITED(status) ? WEXITSTATUS(status)
							 : 128 + WTERMSIG(status);
		}
		return -1;
	}

	pid_t pid_ = -1;
	int children_ = -1;
	int input_ = -1;
	int output_ = -1;
	int error_ = -1;
	std::string received_;
	std::string pending_;
};

// kmemleak reports an object that is five seconds old and the same in two scans. One that is only
// on its way to being freed is gone by later ones.
void scanForLeaks()
{
	const char *path = "/sys/kernel/debug/kmemleak";
	const int fd = open(path, O_WRONLY | O_CLOEXEC);
	const auto scan = [fd](unsigned int pause) {
		sleep(pause);
		require(write(fd, "scan", 4) == 4, "scan for leaks");
	};
	scan(0);
	scan(5);
	for (int tries = 0; tries < 2 && !readFile(path).empty(); tries++)
		scan(2);
	writeFile("/.rig/leaks", readFile(path));
}

// The kernel keeps a profiled module's counts even after it is unloaded.
void saveCoverage()
{
	const auto save = [](const char *path, const struct stat *, int type, FTW *place) {
		if (type == FTW_F && std::string_view(path).ends_with(".gcda"))
			writeFile(("/.rig/" + std::string(path + place->base)).c_str(),
				  readFile(path));
		return 0;
	};
	require(nftw("/sys/kernel/debug/gcov", save, 16, FTW_PHYS) == 0, "read the coverage");
}

} // namespace

int main()
{
	umask(022);
	enterRoot();
	mountAt("/dev", "devtmpfs");
	openPort();
	mountAll();
	loadModules("support");
	void *window = mapControlWindow();
	if (!orders("defer_off").empty())
		deferPowerOffs(window);
	loadModules("modules");
	for (const std::string &name : orders("unload"))
		require(syscall(SYS_delete_module, name.c_str(), 0) == 0, "unload " + name);

	volatile uint32_t *mark = ane_control_register(window, ANE_CONTROL_MARK);
	*mark = ANE_CONTROL_MARK_START;
	Command command;
	send(Frame::Started);
	const int status = command.wait();
	*mark = ANE_CONTROL_MARK_END;
	command.finish();
	send(Frame::Status, std::to_string(status));

	if (!orders("kmemleak").empty())
		scanForLeaks();
	if (!orders("gcov").empty())
		saveCoverage();
	powerOff();
}
