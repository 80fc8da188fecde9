// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "helpers.h"
#include "sketch.h"

#include <cmath>

namespace ane::compiler::front
{

inline testing::AssertionResult areClose(const Reals &got, const Reals &expected)
{
	if (got.size() != expected.size())
		return testing::AssertionFailure()
		       << got.size() << " values, not " << expected.size();
	for (size_t i = 0; i < got.size(); i++)
		if (!(std::abs(got[i] - expected[i]) <= 1e-5 * (1 + std::abs(expected[i]))))
			return testing::AssertionFailure()
			       << "value " << i << " is " << got[i] << ", not " << expected[i];
	return testing::AssertionSuccess();
}

/// Whether the graph becomes layers of these kinds, which give what its nodes give one by one.
inline testing::AssertionResult becomes(const Sketch &sketch, const std::string &kinds)
{
	if (sketch.kinds() != kinds)
		return testing::AssertionFailure() << "it became\n" << toString(sketch.layers());
	return areClose(sketch.run(), sketch.folded().run());
}

} // namespace ane::compiler::front
