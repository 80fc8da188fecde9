// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Adds two tensors, and then feeds the sum to a second network with no copy.
//
//     c++ -std=c++20 add.cpp $(pkg-config --cflags --libs ane) -o add
//     ./add /usr/share/ane/workloads/h13/add/program.hwx
//
// Use h14 on the M2 family, and set ANE_SIM=1 on a machine with no engine.
#include <ane/runtime.h>

#include <cstdio>

int main(int argc, char **argv)
try {
	if (argc != 2) {
		std::fprintf(stderr, "usage: %s ADD.hwx\n", argv[0]);
		return 2;
	}

	const ane::Device device = ane::Device::open();
	const ane::Program program = ane::Program::read(argv[1]);
	ane::Network first = device.load(program);
	const size_t count = first.input(0).shape().elements();

	first.input(0).write(std::vector<float>(count, 3));
	first.input(1).write(std::vector<float>(count, 2));
	first.run();
	std::printf("3 + 2 = %g\n", first.output(0).read<float>()[0]);

	// Both jobs are queued at once, and the CPU is free until the wait.
	ane::Network second = device.load(program);
	second.input(0).bind(first.output(0));
	second.input(1).write(std::vector<float>(count, 10));
	const ane::Fence sum = first.start();
	second.start({ .after = { &sum, 1 } }).wait();
	std::printf("3 + 2 + 10 = %g\n", second.output(0).read<float>()[0]);
	return 0;
} catch (const ane::Error &error) {
	std::fprintf(stderr, "%s\n", error.what());
	return 1;
}
