// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The models that bring-up runs. All are built in code, so it needs no file.
#pragma once

#include <ane/model.h>

#include <functional>

namespace anectl::bringup
{

struct Sample {
	std::string name;
	std::function<ane::Model()> compile;
};

/// A small model that has one form with one class of evidence, and no other form.
struct FormSample {
	ane::FormUse form;
	std::function<ane::Model()> compile;
};

/// One for each form and class that the compiler can emit, the best proven first.
std::vector<FormSample> formSamples(ane::Generation generation);

/// Each is bound by another term of the cost model.
std::vector<Sample> timingSamples(ane::Generation generation);

/// MobileNetV2 at half its width, for 96 by 96 pixels, with seeded weights.
Sample networkSample(ane::Generation generation);

} // namespace anectl::bringup
