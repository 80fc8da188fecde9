// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "subject.h"

#include "meter.h"
#include "support/driver.h"

#include <ane/error.h>

#include <sys/ioctl.h>

namespace ane::bench
{

std::string toString(Path path)
{
	return path == Path::Run ? "run" : path == Path::Submit ? "submit" : "fence";
}

std::vector<Path> blockingPaths()
{
	if (test::driver::has(DRM_ANE_FEATURE_SUBMIT))
		return { Path::Run, Path::Submit };
	return { Path::Run };
}

void setJobTime(uint64_t microseconds)
{
	// How long M2's firmware takes to answer is a guess of the model's, and no cost of the
	// driver.
	model.set("firmware_us=0;extra_requests=0;job_us=" + std::to_string(microseconds));
}

Subject::Subject(test::Workload workload)
	: job_(client_, std::move(workload)), done_(client_), blocking_(job_.runRequest()),
	  queued_(job_.runRequest(0)), run_(blocking_.argument())
{
	queued_.out = { done_.at() };
	if (test::driver::has(DRM_ANE_FEATURE_SUBMIT))
		submit_ = job_.submitRequest();
	job_.prepare();
}

void Subject::call(unsigned long request, void *argument, const char *what) const
{
	if (ioctl(client_.get(), request, argument))
		throw Error::system(errno, what);
}

void Subject::run(Path path)
{
	switch (path) {
	case Path::Run:
		call(DRM_IOCTL_ANE_RUN, &run_, "RUN");
		break;
	case Path::Submit:
		call(DRM_IOCTL_ANE_SUBMIT, &submit_, "SUBMIT");
		break;
	case Path::Fence:
		queue();
		wait();
		break;
	}
}

void Subject::queue()
{
	client_.run(queued_).require("RUN");
}

void Subject::wait()
{
	done_.wait().require("waiting for a job");
}

void Subject::verify()
{
	job_.check().require("the job's answer");
	job_.prepare();
}

} // namespace ane::bench
