// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "exercise.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	ane::fuzz::exercise({ data, size }, {});
	return 0;
}
