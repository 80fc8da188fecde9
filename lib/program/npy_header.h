// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What comes before the values in a .npy file.
#pragma once

#include "source.h"

namespace ane::npy
{

using Dimensions = std::vector<uint64_t>;

struct Header {
	std::string type;
	bool fortranOrder = false;
	Dimensions shape;
	uint64_t dataOffset = 0;
};

struct ElementType {
	char kind;
	size_t size;
	bool bigEndian;
};

Header readHeader(const Source &source);
Draft encodeHeader(std::string_view type, const Dimensions &shape);

/// Errors of these two quote @p shapes.
ElementType chooseType(const Header &header, const std::string &shapes);
void requireValues(const Source &source, const Header &header, uint64_t bytes,
		   const std::string &shapes);

/// As NumPy prints it.
std::string tupleText(const Dimensions &shape);
Dimensions withoutLeadingOnes(const Dimensions &shape);
/// Whether they are equal but for leading ones, or for trailing ones that a lower rank lacks.
bool matches(const Dimensions &actual, const Dimensions &expected);

/// Throws the error again, with the file's name.
[[noreturn]] void refuseFile(const std::string &name, const Error &error);

} // namespace ane::npy
