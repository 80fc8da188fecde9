// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/task.h>

namespace ane
{

/// One row of a table of tasks. All of its text is ours, and so safe to print.
struct TaskSummary {
	uint32_t index = 0;
	/// In bytes, within the program's tasks.
	uint32_t offset = 0;
	uint32_t size = 0;
	/// "neural" or "planar".
	std::string unit;
	/// Such as "add" or "conv 3x3, bias, relu".
	std::string operation;
	/// N is the number of groups.
	Shape input;
	Shape output;
	/// Each "tile N", "L2" or "chain"; a tensor that goes to two places has "tile N, L2".
	std::vector<std::string> sources;
	std::string destination;
};

ANE_EXPORT std::vector<TaskSummary> summarizeTasks(const Program &program);

struct FieldValue {
	/// Such as "Cin" or "CoeffSize[3]". Set bits that have no name are gathered as "unknown".
	std::string name;
	uint32_t value = 0;
};

/// A header word or a register write.
struct DecodedWord {
	/// "header", "common", "l2", "planar", "neural", "source", "destination", "kernel" or
	/// "unknown".
	std::string block;
	/// The register's address, or the header word's byte offset.
	uint32_t address = 0;
	uint32_t value = 0;
	/// H14: the tile whose base an address record adds.
	std::optional<unsigned> tile;
	std::vector<FieldValue> fields;
};

struct Disassembly {
	/// In the task's own order.
	std::vector<DecodedWord> words;
	/// Why decoding stopped early, or empty.
	std::string problem;
};

/// Takes any words at all, such as Chain::words() or those of a crash dump.
ANE_EXPORT Disassembly disassemble(Generation generation, std::span<const uint32_t> words);

/// One line, such as "common      0x0000c = 0x00000040  Cin=64".
ANE_EXPORT std::string toString(const DecodedWord &word);

/// A task that reaches past a buffer, or names one that the program does not have.
struct Overreach {
	uint32_t task = 0;
	Port port = Port::Source1;
	unsigned tile = 0;
	/// Bytes from the tile's start that the task needs, and that the tile has.
	uint64_t reach = 0;
	uint64_t size = 0;
	/// Such as "task 0 reaches past its buffer: source 1 needs 32768 bytes of tile 5, which has
	/// 16384".
	std::string message;
};

/// A diagnosis and not a safeguard: it includes accesses that may never happen, and features that
/// are not understood may reach elsewhere.
ANE_EXPORT std::vector<Overreach> checkExtents(const Program &program);

/// A task that does what has hung a real engine or spoiled its results.
struct BrokenRule {
	uint32_t task = 0;
	/// Such as "R5". The manual's page on the datapath lists them.
	std::string rule;
	/// Such as "task 0 breaks rule R5: PatchWidth is 4: ...".
	std::string message;
};

/// All but the rules on sizes of tiles, which are checkExtents()'s. The simulated device refuses
/// these tasks, and an engine does not.
ANE_EXPORT std::vector<BrokenRule> findBrokenRules(const Program &program);

/// What can be said for sure about the memory that a program touches.
struct Reach {
	/// Overruns that running the program would cause. None rests on a feature that is not
	/// understood, or on a register that an earlier job left.
	std::vector<Overreach> certain;
	/// Every access of every task is known to stay within its tile.
	bool understood = false;
};

ANE_EXPORT Reach judgeReach(const Program &program);
/// The same for a caller that already has the program's chain.
ANE_EXPORT Reach judgeReach(const Program &program, const Chain &chain);

} // namespace ane
