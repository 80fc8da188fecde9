// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

// For all that include Highway. That leaves AVX-512, AVX2, NEON and plain C++: Macs have no SVE,
// and the others would only add to the time that the kernels take to build.
#define HWY_DISABLED_TARGETS                                                                       \
	(HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
