// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "checked_chain.h"

#include <cstring>

using u32 = uint32_t;

extern "C" {
#include "../ane_chain.h"
}

RawChain::RawChain(const ane::Chain &chain)
	: generation(chain.generation()), count(chain.taskCount()),
	  firstSize(chain.firstTaskSize()), words(chain.bytes().size() / sizeof(uint32_t))
{
	std::memcpy(words.data(), chain.bytes().data(), chain.bytes().size());
}

Verdict check(RawChain &chain)
{
	// Spare capacity would hide an overread from the sanitizer.
	chain.words.shrink_to_fit();

	ane_chain copy{};
	copy.words = chain.words.data();
	copy.size = chain.words.size() * sizeof(uint32_t);
	copy.count = chain.count;
	copy.first_size = chain.firstSize;

	const char *fault = chain.generation == ane::Generation::H13 ? ane_h13_check(&copy)
								     : ane_h14_check(&copy);
	return { fault ? fault : "", copy.bad_task, copy.used, copy.written };
}
