// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "layers.h"
#include "parallel.h"

#include <cstring>

namespace ane::compiler
{

namespace
{

template <typename T>
T load(const std::byte *from)
{
	T value;

	std::memcpy(&value, from, sizeof(value));
	return value;
}

ANE_WIDE_VECTORS void readFloats(const std::byte *from, int64_t count, float scale, float *into)
{
	for (int64_t i = 0; i < count; i++)
		into[i] = scale * load<float>(from + i * sizeof(float));
}

} // namespace

void Weights::read(int64_t row, std::span<float> into) const
{
	const size_t size = sizeOf(values.type);
	const std::byte *first = values.bytes.data() + row * rowStride * size;
	const float scale = rowScales.empty() ? 1 : rowScales[row];

	if (values.type == DataType::Float16)
		for (int64_t i = 0; i < columns; i++)
			into[i] = scale * load<Half>(first + i * columnStride * size).toFloat();
	else if (columnStride == 1)
		readFloats(first, columns, scale, into.data());
	else
		for (int64_t i = 0; i < columns; i++)
			into[i] = scale * load<float>(first + i * columnStride * size);
	for (size_t i = 0; i < columnScales.size(); i++)
		into[i] *= columnScales[i];
}

} // namespace ane::compiler
