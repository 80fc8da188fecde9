// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "description.h"

namespace ane::isa
{

/// All that differs between the generations when a task is built.
struct Encoder {
	/// A lookup table is at the start of every engine's stream, and has no transfer of its own.
	bool tableLeadsStreams;
	/// How the compiler tunes a copy through the neural engines.
	WorkUnit copyWorkUnit;
	bool copyDoubleBuffered;
	/// Registers start from defaults, so what only a DMA or a longer axis needs is left out.
	bool terse;

	/// These three add to the fields that the generations share.
	void (*describe)(Task &task, const Description &description);
	void (*describeStreams)(Task &task, const Streams &streams);
	/// The events and flags that depend on where a task is in its program.
	void (*place)(Task &task, bool first, bool last);
};

extern const Encoder h13Encoder;
extern const Encoder h14Encoder;

const Encoder &encoderOf(Generation generation);

/// Throws EINVAL, naming the field, for a value that does not fit the generation's registers.
Task encode(Generation generation, const Description &description);

/// The part of encode() that concerns Neural::streams.
void encodeStreams(Task &task, const Streams &streams);

/// Gives the task the events of its place in the program, and appends it.
void append(Chain &chain, Task task, bool last);

/// For the encoders: a task that only moves values through the neural engines, and so reports no
/// debug events.
bool isPlainCopy(const Description &description);

/// For the encoders: Task::set() of an offset or a stride.
void setWide(Task &task, Field field, uint64_t value, unsigned lane = 0);

} // namespace ane::isa
