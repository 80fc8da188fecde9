// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "supervisor.h"

#include <host.h>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

namespace anectl::bringup
{
namespace
{

using Clock = std::chrono::steady_clock;

/// Shorter than the pauses in a firmware's boot, so that each access there can reach the disk.
constexpr std::chrono::milliseconds watchInterval(20);
/// The longest step takes seconds on a Mac, and under a minute in the rig.
constexpr std::chrono::minutes stepLimit(15);
/// For a step to end by itself after Ctrl-C, and for a process to die: a job's longest deadline.
constexpr std::chrono::seconds grace(10);
constexpr size_t mostKernelLines = 200;
constexpr size_t largestText = 1 << 20;

/// A step's process, and all that it starts.
class StepProcess
{
public:
	explicit StepProcess(pid_t pid) : pid_(pid) { setpgid(pid, pid); }
	StepProcess(const StepProcess &) = delete;
	StepProcess &operator=(const StepProcess &) = delete;
	~StepProcess() { end(); }

	bool ended()
	{
		ended_ = ended_ || waitpid(pid_, &status_, WNOHANG) != 0;
		return ended_;
	}

	void end()
	{
		if (!ended())
			kill(-pid_, SIGKILL);
	}

	std::string fate() const
	{
		return WIFSIGNALED(status_) ? strsignal(WTERMSIG(status_)) : "it gave no result";
	}

private:
	pid_t pid_;
	int status_ = 0;
	bool ended_ = false;
};

/// The driver's counters know more than the error that a step saw.
void weigh(Result &result, const Health &before, const Health &after, const Lines &kernel)
{
	const auto splat = std::ranges::find_if(kernel, isSplat);
	const bool passed = result.end == End::Passed;

	if (kernelHasCrashed()) {
		result.end = End::Crashed;
		result.detail = "the kernel had an oops";
	} else if (after.timeouts > before.timeouts || (after.wedged && !before.wedged)) {
		result.end = End::Hung;
		if (passed)
			result.detail = "a job missed its deadline";
	} else if (after.faults > before.faults) {
		result.end = End::Faulted;
		if (passed)
			result.detail = "a job faulted";
	} else if (passed && splat != kernel.end()) {
		result.end = End::Failed;
		result.detail = "the kernel warned: " + *splat;
	}
}

Lines newDump(const Health &before, Health after)
{
	const auto isNew = [&] { return !after.dump.empty() && after.dump != before.dump; };

	// The driver publishes it in the background.
	if (after.recoveries > before.recoveries || after.wedged)
		waitFor(std::chrono::seconds(3), [&] {
			after = Health::now();
			return isNew();
		});
	return isNew() ? Privacy::dump(readFile(after.dump + "/data", largestText)) : Lines();
}

} // namespace

Supervisor::Supervisor(const Chip &chip, Journal &journal, const Privacy &privacy)
	: chip_(chip), journal_(journal), privacy_(privacy), tracer_(generationOf(chip)),
	  kernelLog_(open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC))
{
	// Of what came before, the latest lines tell most. Of a step's, the first do.
	Lines earlier = newKernelLines();
	earlier.erase(earlier.begin(), earlier.end() - std::min(earlier.size(), mostKernelLines));
	if (!earlier.empty())
		journal_.addKernelLines(earlier);

	sigemptyset(&signals_);
	for (const int signal : { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGCHLD })
		sigaddset(&signals_, signal);
	// As under nohup.
	if (struct sigaction hangUp = {};
	    sigaction(SIGHUP, nullptr, &hangUp) == 0 && hangUp.sa_handler == SIG_IGN)
		sigdelset(&signals_, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals_, &earlierMask_);
}

Supervisor::~Supervisor()
{
	askedToStop();
	sigprocmask(SIG_SETMASK, &earlierMask_, nullptr);
}

bool Supervisor::pause(std::chrono::milliseconds time)
{
	timespec limit = { 0, std::chrono::nanoseconds(time).count() };
	bool asked = false;

	// Nobody need be reading our output, so SIGPIPE is no reason to stop.
	for (int signal = 0; (signal = sigtimedwait(&signals_, nullptr, &limit)) > 0; limit = {})
		asked |= signal != SIGCHLD && signal != SIGPIPE;
	askedToStop_ |= asked;
	return asked;
}

bool Supervisor::askedToStop()
{
	pause({});
	return askedToStop_;
}

Lines Supervisor::newKernelLines()
{
	std::array<char, 8192> record;
	Lines lines;

	for (;;) {
		const ssize_t size = read(kernelLog_.get(), record.data(), record.size());

		// Records were overwritten, and the next read goes on after them.
		if (size < 0 && errno == EPIPE)
			continue;
		if (size <= 0)
			return lines;
		if (auto line = privacy_.kernelLine(std::string_view(record.data(), size)))
			lines.push_back(std::move(*line));
	}
}

void Supervisor::collect()
{
	Lines lines = newKernelLines();

	lines.resize(std::min(lines.size(), linesLeft_));
	linesLeft_ -= lines.size();
	if (!lines.empty())
		journal_.addKernelLines(lines);
	if (tracer_.poll())
		journal_.setLastAccesses(tracer_.lastAccesses());
}

void Supervisor::runInChild(const Step &step, const Site &site, int answer) const
{
	Result result;

	// Out of reach of Ctrl-C, which must not stop modprobe half way.
	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	sigprocmask(SIG_SETMASK, &earlierMask_, nullptr);
	ane::ignoreFailedForms();
	try {
		result = step.take(site);
	} catch (const std::exception &error) {
		result = { End::Failed, error.what() };
	}

	const std::string text = encode(result);
	_exit(write(answer, text.data(), text.size()) < 0);
}

Result Supervisor::watch(const Step &step, const Site &site)
{
	const ane::UniqueFd answer(memfd_create("result", MFD_CLOEXEC));
	const pid_t pid = answer ? fork() : -1;

	if (pid < 0)
		throw ane::Error::system(errno, "can't start the step " + step.name);
	if (pid == 0)
		runInChild(step, site, answer.get());

	StepProcess process(pid);
	Clock::time_point deadline = Clock::now() + stepLimit;
	bool interrupted = false;

	while (!process.ended() && Clock::now() < deadline) {
		// A second signal does not wait.
		if (pause(watchInterval))
			deadline = Clock::now() +
				   (std::exchange(interrupted, true) ? grace.zero() : grace);
		collect();
	}
	if (process.ended())
		return decodeResult(
			       readFile(fmt::format("/proc/self/fd/{}", answer.get()), largestText))
			.value_or(Result{ End::Failed, "its process died: " + process.fate() });

	process.end();
	stuck_ = !waitFor(2 * grace, [&] { return process.ended(); });
	if (stuck_)
		return { End::Hung, "its process is stuck in the kernel" };
	if (interrupted)
		return { End::Interrupted, "anectl was told to stop" };
	return { End::Hung, fmt::format("it did not end within {} minutes", stepLimit.count()) };
}

void Supervisor::take(const Step &step, Mode mode, std::vector<ane::FailedForm> avoided)
{
	const Clock::time_point start = Clock::now();
	const Health before = Health::now();

	linesLeft_ = mostKernelLines;
	Result result = watch(step, { chip_, mode, tracer_, std::move(avoided) });
	const std::chrono::duration<double> time = Clock::now() - start;
	const Health after = stuck_ ? before : Health::now();
	const Lines dump = stuck_ ? Lines() : newDump(before, after);

	collect();
	weigh(result, before, after, journal_.history().attempts.back().kernel);
	result.detail = privacy_.clean(result.detail);
	if (result.forms.empty())
		result.forms = step.forms;

	// The model's traces are of the default sequences, and of whole steps.
	std::optional<Lines> trace = tracer_.finish();
	if (mode == Mode::Plain || result.end == End::Interrupted)
		trace.reset();
	journal_.end(result, std::round(time.count() * 100) / 100, dump, trace);
}

} // namespace anectl::bringup
