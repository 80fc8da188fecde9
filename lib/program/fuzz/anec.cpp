// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "exercise.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	// This byte is in the padding after the header, so a seed is a file as it stands.
	constexpr size_t shiftOffset = 0x700;

	ane::fuzz::exercise({ data, size }, { size > shiftOffset ? data[shiftOffset] % 22U : 0 });
	return 0;
}
