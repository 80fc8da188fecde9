// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "values.h"

#include <ane/half.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace ane::ort
{

namespace
{

constexpr float leastNormal = 0x1p-14F;
/// Far below any score, and far above the -32768 at which a sum overflows.
constexpr float maskFloor = -10000;
constexpr float scoreStep = 1.0F / 64;
/// Beside this, float16 still holds a score to that step.
constexpr float leastVisible = -32;

bool isFloat(DataType type)
{
	return type == DataType::Float32 || type == DataType::Float16;
}

float at(DataType type, std::span<const std::byte> bytes, size_t index)
{
	float single = 0;
	Half half{};

	if (type == DataType::Float32) {
		std::memcpy(&single, &bytes[index * sizeof(single)], sizeof(single));
		return single;
	}
	std::memcpy(&half, &bytes[index * sizeof(half)], sizeof(half));
	return half.toFloat();
}

} // namespace

Scale scaleOf(DataType type, std::span<const std::byte> bytes)
{
	Scale scale = Scale::Zero;

	if (!isFloat(type) || bytes.empty())
		return Scale::Ordinary;
	for (size_t i = 0, count = bytes.size() / sizeOf(type); i < count; i++) {
		const float magnitude = std::abs(at(type, bytes, i));

		if (!(magnitude < leastNormal))
			return Scale::Ordinary;
		if (magnitude > 0)
			scale = Scale::Tiny;
	}
	return scale;
}

std::optional<std::vector<float>> tameMask(const Constant &mask)
{
	std::vector<float> values(elementsOf(mask.dims));
	const size_t width = mask.dims.empty() ? 1 : mask.dims.back();

	if (!isFloat(mask.type))
		return {};
	for (size_t i = 0; i < values.size(); i++)
		values[i] = std::max(at(mask.type, mask.bytes, i), maskFloor);
	for (size_t row = 0; row < values.size(); row += width)
		if (std::ranges::max(std::span(values).subspan(row, width)) < leastVisible)
			return {};
	return values;
}

bool blursScores(const Constant &scores)
{
	if (scores.type != DataType::Float32)
		return false;
	for (size_t i = 0; i < scores.bytes.size() / sizeof(float); i++) {
		const float score = at(scores.type, scores.bytes, i);

		if (std::abs(Half::from(score).toFloat() - score) > scoreStep)
			return true;
	}
	return false;
}

} // namespace ane::ort
