// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/isa.h>

#include <functional>
#include <memory>

/// The engine in software. It executes register values, and knows nothing of queues or DARTs.
namespace ane::datapath
{

/// Silicon has a DMA unit for each of these, and a third for writes.
enum class Stream {
	Source,
	/// Weights, biases and lookup tables.
	Coefficients,
};

/// An access may have any length and cross pages. Returning false is a fault, and ends the task.
/// An exception passes through the engine and leaves it usable.
class Memory
{
public:
	virtual ~Memory() = default;
	virtual bool read(Stream stream, uint64_t address, std::span<std::byte> into) = 0;
	virtual bool write(uint64_t address, std::span<const std::byte> from) = 0;
};

enum class Status {
	Done,
	/// Memory refused an access. Earlier writes of the task have been made.
	Fault,
	/// Silicon is known or expected to hang: a malformed task, or an impossible value.
	Hang,
	/// Silicon may well run this, but what it would do is not known, or the task is beyond the
	/// limits below.
	Unsupported,
	/// The task breaks a rule, and silicon may give a wrong result.
	Forbidden,
};

struct Outcome {
	Status status = Status::Done;
	/// Names the field and its value, or the access. Empty when done.
	std::string reason;
};

/// A task that met a value too large for the engine.
struct Overflow {
	enum class Kind {
		/// A sum of finite products reached 32768.
		Sum,
		/// A result is infinite, though all that the task read was finite.
		Result,
	};

	/// Counted from the start of the job.
	uint32_t task = 0;
	Kind kind = Kind::Sum;
};

/// Fills what no task has written: the L2 at first, and scratch. As halves, these are NaN.
constexpr std::byte dirt{ 0xff };

/// What one task may ask for.
namespace limits
{
/// Elements in a source or in the result, and weights.
constexpr uint64_t elements = 1ULL << 28;
/// Multiplications in a convolution.
constexpr uint64_t products = 1ULL << 36;
} // namespace limits

/// Base addresses that a task can select.
constexpr size_t h13Tiles = 32;
constexpr size_t h14Slots = 61;

class Engine
{
public:
	ANE_EXPORT explicit Engine(Generation generation);
	ANE_EXPORT Engine(Engine &&other) noexcept;
	ANE_EXPORT Engine &operator=(Engine &&other) noexcept;
	ANE_EXPORT ~Engine();

	ANE_EXPORT Generation generation() const;

	/// Forgets what the rules and overflow() know of earlier tasks. execute() does it too for
	/// a task whose TaskId is 0, and run() does it first.
	ANE_EXPORT void startJob();

	/// Executes one task, given all of its words and nothing more. The links in its header are
	/// the caller's to follow. Addresses are @p bases[tile] plus offsets, in 64 bits; a tile
	/// beyond @p bases has base 0. Any words at all are safe to pass.
	ANE_EXPORT Outcome execute(std::span<const uint32_t> words, std::span<const uint64_t> bases,
				   Memory &memory);

	/// Forgets the registers and the L2, which otherwise outlive tasks and jobs.
	ANE_EXPORT void reset();

	/// Executes a whole program. @p tiles holds each buffer at its tile's number; entry 1 is
	/// the constants and entry 0 is not used. Throws, naming the program, the task and the
	/// cause: EIO for an access outside the buffers, ETIMEDOUT where silicon would hang,
	/// EPROTO where a broken rule may spoil its results, EOPNOTSUPP for what is not modelled,
	/// and ENOEXEC for the other generation.
	ANE_EXPORT void run(const Program &program, std::span<const std::span<std::byte>> tiles);
	/// The same without going back to the program's file. Messages begin with @p name.
	ANE_EXPORT void run(const Chain &chain, const std::string &name,
			    std::span<const std::span<std::byte>> tiles);
	/// Also calls @p after with each task's number, once its writes are made. It may throw.
	ANE_EXPORT void run(const Chain &chain, const std::string &name,
			    std::span<const std::span<std::byte>> tiles,
			    const std::function<void(uint32_t)> &after);

	/// The job's first so far. It does not stop a job, as it doesn't on silicon.
	ANE_EXPORT std::optional<Overflow> overflow() const;

private:
	struct State;

	std::unique_ptr<State> state_;
};

} // namespace ane::datapath
