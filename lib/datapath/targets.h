// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The instruction sets that the kernels are built for. Include it before Highway.
#pragma once

#ifdef __x86_64__
// That leaves AVX-512, AVX2 and plain C++. The others would only add to the time of a build.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL)
#else
// Every arm64 has NEON, and no Mac has SVE. With nothing to choose, programs do without Highway's
// shared library, which in version 1.0 spends milliseconds on a timer when it is loaded.
#define HWY_COMPILE_ONLY_STATIC
#endif
