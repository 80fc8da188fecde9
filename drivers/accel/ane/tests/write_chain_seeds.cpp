// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "checked_chain.h"

#include <ane/reference.h>

#include <fstream>

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;

	unsigned number = 0;
	for (auto generation : { ane::Generation::H13, ane::Generation::H14 }) {
		auto workloads = ane::reference::all(generation);
		workloads.push_back(ane::reference::longChain(generation, 3));

		for (const auto &workload : workloads) {
			const RawChain chain{ ane::Chain(workload.program) };
			const FuzzHeader header{ generation == ane::Generation::H14, chain.count,
						 chain.firstSize };
			std::ofstream file(std::string(argv[1]) + "/" + std::to_string(number++));
			file.write(reinterpret_cast<const char *>(&header), sizeof(header));
			file.write(reinterpret_cast<const char *>(chain.words.data()),
				   chain.words.size() * sizeof(uint32_t));
			if (!file.flush())
				return 1;
		}
	}
}
