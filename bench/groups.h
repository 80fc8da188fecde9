// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <string>

/// The measurements. They only report figures: targets.toml says which are good enough.
namespace ane::bench
{

void report(const std::string &key, double value);

void measureKnownLoads();
void measureCalls();
void measurePolling();
void measureDelay();
void measureFlushes();
void measureQueues();
void measureUsers();
void measurePrograms();
void measureLoading();
void measurePacking();
void measureScaling();

} // namespace ane::bench
