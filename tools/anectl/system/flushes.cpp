// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "flushes.h"

#include "host.h"

#include <fstream>

namespace anectl
{

PromptFlushes::PromptFlushes(std::string parameter)
	: parameter_(std::move(parameter)), before_(readLine(parameter_))
{
	if (before_)
		std::ofstream(parameter_) << 0;
}

PromptFlushes::~PromptFlushes()
{
	if (before_)
		std::ofstream(parameter_) << *before_;
}

} // namespace anectl
