// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "forms.h"

#include <ane/reference.h>

#include <fstream>

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;

	std::vector<RawChain> chains;
	for (auto generation : { ane::Generation::H13, ane::Generation::H14 }) {
		for (const auto &workload : ane::reference::all(generation))
			chains.emplace_back(ane::Chain(workload.program));
		chains.emplace_back(ane::Chain(ane::reference::longChain(generation, 3).program));
	}
	for (const forms::Form &form : forms::all())
		chains.push_back(form.chain());

	unsigned number = 0;
	for (const RawChain &chain : chains) {
		const FuzzHeader header{ chain.generation == ane::Generation::H14, chain.count,
					 chain.firstSize };
		std::ofstream file(std::string(argv[1]) + "/" + std::to_string(number++));
		file.write(reinterpret_cast<const char *>(&header), sizeof(header));
		file.write(reinterpret_cast<const char *>(chain.words.data()),
			   chain.words.size() * sizeof(uint32_t));
		if (!file.flush())
			return 1;
	}
}
