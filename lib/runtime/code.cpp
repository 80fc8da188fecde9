// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "backend.h"

#include <ane/inspect.h>

#include <fmt/format.h>

#include <cerrno>

namespace ane
{
namespace
{

bool requireNoOverrun(const Program &program, const Chain &chain)
{
	const Reach reach = judgeReach(program, chain);

	if (reach.certain.empty())
		return reach.understood;
	if (const std::optional<std::string> rule = brokenRule(program))
		throw Error(EINVAL, fmt::format("{}: the driver would refuse the program: {}",
						program.name(), *rule));
	throw Error(ERANGE, fmt::format("{}: {}. The file is damaged: compile it again",
					program.name(), reach.certain.front().message));
}

} // namespace

Code::Code(const Program &source)
	: program(source), chain(source), understood(requireNoOverrun(source, chain)),
	  written(writtenTiles(chain))
{
}

} // namespace ane
