// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What 'anectl inspect' says of a model.
#pragma once

#include "json.h"

#include <ane/model.h>

namespace anectl
{

Json toJson(const ane::Model &model, const std::string &path);
Json toJson(const ane::ModelLayer &layer, size_t index);

void printReport(const ane::Model &model);

/// Such as "linear (3 tasks, silicon); copy (1 task, apple)".
std::string formsText(const ane::ModelLayer &layer);

} // namespace anectl
