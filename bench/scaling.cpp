// SPDX-License-Identifier: GPL-2.0-only OR MIT
// How the cost grows when there is ten times as much of something.

#include "groups.h"
#include "meter.h"
#include "subject.h"

#include <list>

namespace ane::bench
{

namespace
{

/// @p cost gives the instructions for a count. Its first call only warms the kernel's caches.
void reportGrowth(const std::string &name, unsigned count,
		  const std::function<double(unsigned)> &cost)
{
	cost(count);

	const double small = cost(count);
	const double large = cost(10 * count);

	report("scaling." + name + ".growth", large / small);
	report("scaling." + name + ".small", small);
	report("scaling." + name + ".large", large);
}

/// Makes the buffers, runs a job beside each, and frees them.
double buffersCost(unsigned count)
{
	Subject subject;
	std::vector<test::Buffer> buffers;

	buffers.reserve(count);
	subject.run();
	subject.verify();

	const double cost = wholeCost([&] {
		for (unsigned i = 0; i < count; i++) {
			buffers.emplace_back(subject.client(), test::pageSize);
			subject.run();
		}
		buffers.clear();
	});
	subject.verify();
	return cost;
}

double bytesCost(unsigned mebibytes)
{
	Subject subject;

	subject.run();
	subject.verify();
	return wholeCost([&] { test::Buffer(subject.client(), mebibytes * test::MiB).free(); });
}

/// Creates a program whose tasks take 10 µs each, runs it once and destroys it.
double tasksCost(unsigned count, Path path)
{
	const test::Client client;
	test::Job job(client, test::longChain(count));

	setJobTime(10 * count);
	if (path == Path::Submit)
		job.submitRequest();

	return wholeCost([&] {
		(path == Path::Submit ? job.submit() : job.run()).require("a long chain");
		job.destroyProgram();
	});
}

/// Opens the files, keeps all their queues full for a while, and closes them.
double clientsCost(unsigned count)
{
	constexpr unsigned rounds = 10;

	return wholeCost([&] {
		std::list<Subject> subjects(count);

		for (unsigned round = 0; round < rounds; round++)
			for (Subject &subject : subjects)
				subject.queue();
		for (Subject &subject : subjects) {
			subject.wait();
			subject.verify();
		}
	});
}

} // namespace

void measureScaling()
{
	setJobTime(0);
	reportGrowth("buffers", 1000, buffersCost);
	reportGrowth("bytes", 16, bytesCost);

	setJobTime(200);
	reportGrowth("clients", 10, clientsCost);

	for (const Path path : blockingPaths())
		reportGrowth("tasks." + toString(path), 1370,
			     [path](unsigned count) { return tasksCost(count, path); });
}

} // namespace ane::bench
