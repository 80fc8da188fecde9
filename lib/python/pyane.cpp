// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What the earlier Python module loads from libane_python.so. Its arrays are all float16.
#include "../c/halves.h"

#include <cstdarg>

namespace
{

/// Callers pass 32 pointers, of which the first @p count are tensors. On arm64 and x86-64 Linux,
/// pointers travel the same way whether or not a function is variadic.
int copyEach(ane_nn *nn, uint32_t count, int (*copy)(ane_nn *, void *, uint32_t), va_list tensors)
{
	int result = 0;

	for (uint32_t i = 0; i < count; i++)
		if (const int code = copy(nn, va_arg(tensors, void *), i))
			result = code;
	return result;
}

} // namespace

extern "C" {

void *pyane_init(char *path, int device)
{
	return __ane_init(path, device);
}

int pyane_free(ane_nn *nn)
{
	ane_free(nn);
	return 0;
}

int pyane_exec(ane_nn *nn)
{
	return ane_exec(nn);
}

int pyane_send(ane_nn *nn, ...)
{
	va_list tensors;
	va_start(tensors, nn);
	const int result = copyEach(nn, nn ? ane_src_count(nn) : 0, libane::sendHalves, tensors);
	va_end(tensors);
	return result;
}

int pyane_read(ane_nn *nn, ...)
{
	va_list tensors;
	va_start(tensors, nn);
	const int result = copyEach(nn, nn ? ane_dst_count(nn) : 0, libane::readHalves, tensors);
	va_end(tensors);
	return result;
}

} // extern "C"
