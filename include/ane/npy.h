// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/dense.h>
#include <ane/tensor.h>

#include <optional>

namespace ane
{

struct NpyContents {
	Array array;
	/// Empty: a value that would change is an error.
	std::vector<std::string> warnings{};
};

/// Reads format 1, 2 or 3; floats, integers or booleans; either byte order; C or Fortran order.
/// The file's shape must equal @p expected but for leading ones; with fewer than four dimensions it
/// may lack trailing ones too. With none expected, any shape that fits in four dimensions is taken.
/// An integer that float16 would change, or a finite value beyond its range, is refused.
ANE_EXPORT NpyContents readNpy(const std::string &path, const std::optional<Shape> &expected = {});

/// The same from memory. Messages call the file @p name.
ANE_EXPORT NpyContents parseNpy(std::span<const std::byte> bytes, const std::string &name,
				const std::optional<Shape> &expected = {});

/// Format 1, little-endian float16, C order, four dimensions.
ANE_EXPORT std::vector<std::byte> encodeNpy(const Array &array);

/// Writes encodeNpy() through an OutputFile.
ANE_EXPORT void writeNpy(const std::string &path, const Array &array);

/// For a model's tensor: reads the same files, of any rank, and keeps their type and their values.
ANE_EXPORT DenseArray readDenseNpy(const std::string &path, const Dims &expected);

/// What goes before the values, in a file of that type and shape.
ANE_EXPORT std::vector<std::byte> encodeNpyHeader(DataType type, const Dims &dims);

} // namespace ane
