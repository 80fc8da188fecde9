// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <ane/reference.h>

#include "helpers.h"

#include <cmath>

namespace ane
{
namespace
{

using enum Generation;

TEST(Reference, ComparisonFollowsTheTolerance)
{
	const auto passes = [](double got, double expected, reference::Tolerance tolerance) {
		return !reference::compare({ {}, { Half::from(got) } },
					   { {}, { Half::from(expected) } }, tolerance);
	};

	EXPECT_TRUE(passes(-0.0, 0, {}));
	EXPECT_TRUE(passes(INFINITY, INFINITY, {}));
	EXPECT_TRUE(passes(5.5, 4, { 0.5, 0.25 }));
	EXPECT_FALSE(passes(5.75, 4, { 0.5, 0.25 }));
	EXPECT_FALSE(passes(1, INFINITY, { 1, 1 }));
	EXPECT_FALSE(passes(NAN, NAN, { 1, 1 }));
}

TEST(Reference, CheckNamesTheFirstWrongValue)
{
	const reference::Workload add = reference::make(H13, "add");
	const std::vector<Array> inputs(2, { { 1, 64, 1, 1 }, std::vector(64, Half::from(3)) });
	std::vector<Array> outputs(1, { { 1, 64, 1, 1 }, std::vector(64, Half::from(6)) });

	EXPECT_EQ(add.check(inputs, outputs), std::nullopt);
	outputs[0].values[9] = outputs[0].values[20] = Half::from(5);
	EXPECT_EQ(add.check(inputs, outputs),
		  "output 0: 2 of 64 values are wrong; the first is element 9: got 5, expected 6");
	EXPECT_NE(add.check(inputs, {}), std::nullopt);
	EXPECT_ERROR(EINVAL, "shapes", add.expected(outputs));
}

TEST(Reference, InputsDependOnlyOnTheSeed)
{
	const reference::Workload add = reference::make(H14, "add");

	EXPECT_EQ(add.inputs(1), add.inputs(1));
	EXPECT_NE(add.inputs(1), add.inputs(2));
	EXPECT_NE(add.inputs(1)[0], add.inputs(1)[1]);
	EXPECT_ERROR(ENOENT, "'concat'", reference::make(H14, "concat"));
	EXPECT_ERROR(E2BIG, "65535", reference::longChain(H13, 65536));
}

} // namespace
} // namespace ane
