// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "job.h"

/// Ways in which the chip differs from what is known of it. Documentation/model.rst has the
/// settings.
namespace ane::model::planted
{

constexpr const char *tasksSyntax = "none, any, or fields of a task such as Sx:2+Unicast:1";
constexpr const char *registerSyntax = "none, or a block and an offset such as ane+0x1c24008";
constexpr const char *bitsSyntax = "none, or a register and bits such as ane+0x1c2400c:0x100";

/// Whether the text follows each of those.
bool namesTasks(std::string_view text);
bool namesRegister(std::string_view text);
bool namesBits(std::string_view text);

/// Does to the job what is planted for such a task. Returns false if the task must not run.
bool survivesTask(Machine &machine, Job &job, Generation generation,
		  std::span<const uint32_t> words);

void beforeAccess(Machine &machine, const Access &access);
uint32_t flippedBits(const Machine &machine, const Access &access);

} // namespace ane::model::planted
