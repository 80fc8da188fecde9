// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The figures of make bench's group "simulating".
#include <ane/engine.h>

#include "builder.h"
#include "rules.h"

#include <chrono>
#include <cstring>
#include <random>

#include <sched.h>

namespace
{

using namespace ane;

constexpr Generation generation = Generation::H13;
constexpr Shape shape{ 1, 64, 56, 56 };
constexpr uint32_t kernel = 3;
constexpr uint64_t taps = uint64_t{ shape.c } * kernel * kernel;

std::vector<Half> draw(size_t count, double deviation)
{
	std::mt19937 random(1);
	std::normal_distribution<double> normal(0, deviation);
	std::vector<Half> values(count);

	for (Half &value : values)
		value = Half::from(normal(random));
	return values;
}

/// Other programs only ever add to a time.
double leastSeconds(const std::function<void()> &work)
{
	std::chrono::duration<double> least{ 1e9 };

	for (unsigned round = 0; round < 200; round++) {
		const auto start = std::chrono::steady_clock::now();

		work();
		least = std::min<decltype(least)>(least, std::chrono::steady_clock::now() - start);
	}
	return least.count();
}

/// To the first @p count of @p allowed, or to all if they are fewer.
void confine(const cpu_set_t &allowed, int count)
{
	cpu_set_t some;

	CPU_ZERO(&some);
	for (int cpu = 0; cpu < CPU_SETSIZE && CPU_COUNT(&some) < count; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			CPU_SET(cpu, &some);
	if (sched_setaffinity(0, sizeof(some), &some))
		throw Error::system(errno, "can't choose CPUs");
}

void measure()
{
	const size_t size = geometry::paddedStrides(shape).group;
	std::vector<Half> input = draw(size / sizeof(Half), 1);
	std::vector<std::byte> output(size);
	std::vector<std::byte> constants;
	Task task = builder::convolution(generation, { shape, shape, 4, 2, kernel });
	Chain chain(generation);
	cpu_set_t allowed;

	builder::addCoefficients(task, { draw(shape.c * taps, 0.05), {}, {} }, constants);
	chain.append(task.bind(Port::Source1, 4).bind(Port::Destination, 5));
	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		throw Error::system(errno, "can't list the CPUs");

	const std::array<std::span<std::byte>, 6> tiles{
		{ {}, constants, {}, {}, as_writable_bytes(std::span(input)), output }
	};
	const auto rateOn = [&](int cpus) {
		datapath::Engine engine(generation);

		confine(allowed, cpus);
		return static_cast<double>(shape.elements() * taps) * 1e-9 /
		       leastSeconds([&] { engine.run(chain, "convolution", tiles); });
	};
	const double one = rateOn(1);

	fmt::print("simulating.one_core {}\n", one);
	fmt::print("simulating.two_cores {}\n", rateOn(2) / one);

	while (chain.taskCount() < 1000)
		chain.append(task.set(Field::DstOffset, chain.taskCount() * size));
	fmt::print("simulating.rules {}\n",
		   leastSeconds([&] { isa::checkRules(chain); }) * 1e6 / chain.taskCount());
}

} // namespace

int main()
{
	try {
		measure();
	} catch (const std::exception &error) {
		std::fprintf(stderr, "%s\n", error.what());
		return 1;
	}
	return 0;
}
