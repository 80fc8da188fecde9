// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

/// Marks what libane.so exports. The libraries are built with everything else hidden.
#define ANE_EXPORT __attribute__((visibility("default")))
