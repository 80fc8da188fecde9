// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "bytes.h"
#include "soc.h"

namespace ane::model::h14
{

/// The layout of one of the two firmware images of macOS 13.5.
struct Image {
	/// What the host allocates: the image, its zeroed data, and 2 MiB to spare.
	static constexpr uint64_t bufferSize = 0x700000;

	const char *fileName;
	uint32_t fileSize;
	/// Also the address of the data segment.
	uint32_t textSize;
	uint32_t stackGuard;
	/// The first of four records: SoC, revision, core address and wrapper address.
	uint32_t socRecord;
	uint32_t tunables;

	static const Image &of(const Soc &soc);

	/// A file with the real one's layout and unpatched values, and filler for its code.
	Bytes synthesize() const;
};

/// What a running firmware leaves at the start of its data, so that a second boot from the same
/// copy shows.
constexpr uint64_t usedImageMark = 0x4445535520415441;

/// Throws a Violation of F6 unless @p staged is a fresh copy of the image with every patch.
void checkStagedImage(const Bytes &staged, const Soc &soc, uint64_t entry, uint32_t fuses);

} // namespace ane::model::h14
