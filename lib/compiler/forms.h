// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "steps.h"

namespace ane::compiler
{

/// Tasks that read memory and write memory, and leave nothing in the L2 for the next form. A
/// program can end between any two forms, and none has more than mostFormTasks.
///
/// Every tile in the tasks is a BufferId, and every offset counts from that buffer's start. How a
/// transfer is cached, what it waits for in memory and Description::after are left to linking.
struct Form {
	/// Such as "convolution, stride 2". Not made at run time, and the same for any size.
	std::string_view name;
	Evidence evidence;
	std::vector<isa::Description> tasks;
};

constexpr size_t mostFormTasks = 128;

/// Where forms get the buffers that their step does not name.
class Buffers
{
public:
	virtual ~Buffers() = default;

	/// Scratch. It lasts from the first task that touches it to the last.
	virtual BufferId temporary(uint64_t size) = 0;
	/// H13: the room that tasks name and only a pre-empted job uses. All share one.
	virtual BufferId spill(uint64_t size) = 0;
	/// @p write is called later, with zeros, for each program that reads the buffer.
	virtual BufferId constant(uint64_t size,
				  std::function<void(std::span<std::byte>)> write) = 0;
	/// A constant that holds just this table. Equal tables get one buffer.
	virtual BufferId table(const isa::TableWords &words) = 0;
};

/// Appends the forms of a step. Each byte of the step's result is written by one form, or by two
/// with one value.
void appendForms(const Step &step, Generation generation, Buffers &buffers,
		 std::vector<Form> &forms);

} // namespace ane::compiler
