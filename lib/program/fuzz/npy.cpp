// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "exercise.h"

#include <ane/npy.h>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	using namespace ane;
	using Expected = std::optional<Shape>;

	for (const Expected &expected : { Expected(), Expected({ 1, 2, 3, 1 }) }) {
		Array array;

		try {
			array = parseNpy(as_bytes(std::span(data, size)), "input", expected).array;
		} catch (const Error &error) {
			fuzz::requireGoodMessage(error);
			continue;
		}
		fuzz::require(array.shape == expected.value_or(array.shape),
			      "the shape is as expected");
		fuzz::require(parseNpy(encodeNpy(array), "copy").array == array,
			      "what is written reads back");
	}
	return 0;
}
