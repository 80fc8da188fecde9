// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "checked_chain.h"

#include <cstring>
#include <stdexcept>

using u32 = uint32_t;
using u64 = uint64_t;

extern "C" {
#include "../ane_h13_check.h"
#include "../ane_h14_check.h"
#include "../ane_h14_wipe.h"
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
	return { fault ? fault : "",
		 copy.bad_task,
		 copy.used,
		 copy.written,
		 copy.unbounded ? copy.unbounded : "",
		 copy.unbounded_task,
		 std::to_array(copy.reach),
		 std::to_array(copy.reach_task) };
}

Wipe::Wipe() : constants(ANE_H14_WIPE_CONSTANTS_SIZE)
{
	ane_chain made{};

	chain.words.resize(ANE_H14_WIPE_CHAIN_SIZE / sizeof(uint32_t));
	made.words = chain.words.data();
	ane_h14_write_wipe(&made);
	ane_h14_write_wipe_constants(constants.data());
	if (made.size > ANE_H14_WIPE_CHAIN_SIZE)
		throw std::length_error("the wipe has overrun its buffer");

	chain.generation = ane::Generation::H14;
	chain.count = made.count;
	chain.words.resize(made.size / sizeof(uint32_t));
	sizes[1] = ANE_H14_WIPE_CONSTANTS_SIZE;
	sizes[ANE_H14_WIPE_INPUT_TILE] = ANE_H14_WIPE_INPUT_SIZE;
	sizes[ANE_H14_WIPE_OUTPUT_TILE] = ANE_H14_WIPE_OUTPUT_SIZE;
}
