// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The bytes behind a buffer, on either kind of device.
#pragma once

#include "fork.h"
#include "mapping.h"

#include <ane/fence.h>

#include <atomic>
#include <functional>
#include <optional>
#include <vector>

namespace ane
{

struct Range {
	uint64_t offset = 0;
	uint64_t size = 0;

	uint64_t end() const { return offset + size; }
	bool overlaps(Range other) const { return offset < other.end() && other.offset < end(); }
	bool covers(Range other) const { return offset <= other.offset && other.end() <= end(); }
	bool operator==(const Range &) const = default;
};

enum class Access {
	Read,
	Write,
};

/// Orders the CPU after jobs, and knows when bytes hold no result.
///
/// The device has the last word on which bytes are spoilt, since other processes and queued jobs
/// change that. This class knows when there is no need to ask, and what to tell the user.
///
/// A child of fork() gets an ordinary copy at the same address, and moves it to a device of its
/// own on first use.
class Memory : public Heir
{
public:
	/// Holds the CPU's turn at a range. It begins once the jobs in its way have ended.
	class CpuAccess
	{
	public:
		CpuAccess(Memory &memory, Range range, Access access);
		CpuAccess(const CpuAccess &) = delete;
		CpuAccess &operator=(const CpuAccess &) = delete;
		~CpuAccess();

	private:
		Memory &memory_;
		/// What begin() granted, if it was called.
		std::optional<Access> granted_;
	};

	using Filler = std::function<void(std::span<std::byte>)>;

	uint64_t size() const { return size_; }
	bool writable() const { return writable_; }
	Range all() const { return { 0, size_ }; }

	/// Scratch space, and buffers that only pass between devices, are never mapped.
	std::span<std::byte> bytes();
	/// For the user, who may give it to anyone.
	UniqueFd publish();

	/// In a child, moves the copy to the device.
	void claim();

	/// Why some of the bytes hold no result. This waits for nothing.
	std::optional<Error> failure(Range range);
	/// Under a CpuAccess that replaced the bytes.
	void markGood(Range range);
	/// The bytes hold no result, once the jobs that are already queued have ended.
	void spoil(Range range, const Error &error);
	/// The device may have spoilt some bytes.
	void doubt() { doubted_ = true; }

	/// Before each job. One that @p replaces the range has no use for what it held.
	void prepareForJob(Range range, bool replaces);
	/// The jobs of one @p queue end in order.
	void noteStartedJob(const Fence &fence, const void *queue, Range range, Access access);

	/// fork() need not copy the bytes: a child starts with zeros, and calls @p fill if it is
	/// set. Given no bytes, @p fill throws if it would not work.
	void refillAfterFork(Filler fill);
	void copyAtFork();
	/// For afterForkInChild(): another thread of the parent was running a job on the range.
	void interrupt(Range range) { owe(range, unfinishedAtFork()); }

protected:
	struct Place {
		int fd;
		uint64_t offset;
	};

	Memory(uint64_t size, bool writable, bool imported)
		: size_(size), writable_(writable), published_(imported)
	{
	}

	/// Guards this class, and is held for the calls below but for begin() and end().
	ForkSafeMutex lock_;

private:
	struct Job {
		Fence fence;
		const void *queue;
		Range range;
		Access access;
	};

	struct Failure {
		Range range;
		Error error;
	};

	/// What the parent gathers for its child.
	struct Bequest {
		std::optional<Mapping> copy;
		std::vector<Failure> failures;
		std::optional<Error> loss;
	};

	/// What to map.
	virtual Place place() = 0;
	virtual UniqueFd exportFd() = 0;
	/// Whether jobs that this object does not hear of may use the memory.
	virtual bool shared() const = 0;
	/// For shared memory: waits for those jobs. May grant more than was asked for.
	virtual Access begin(Range range, Access access) = 0;
	virtual void end(Access /*granted*/) noexcept {}
	/// An errno, or 0 for good bytes.
	virtual int getError(Range range) = 0;
	virtual void setError(Range range, int code) = 0;
	/// In a child: lets go of the parent's memory, and later makes zeroed memory in its place.
	virtual void disown() noexcept = 0;
	virtual void recreate() = 0;

	void beforeFork() noexcept override;
	void afterForkInParent() noexcept override { bequest_ = {}; }
	void afterForkInChild() noexcept override;
	std::vector<Failure> presentFailures();
	bool needsCopy();

	void waitForJobs(Range range, Access access);
	void retire(const Job &job);
	void owe(Range range, const Error &error);
	void payDebts(Range range);
	void remember(const Failure &failure);
	void forgetIfAllGood();

	const uint64_t size_;
	const bool writable_;
	std::optional<Mapping> mapping_;

	/// Started jobs whose ends have not been seen.
	std::vector<Job> jobs_;
	/// The messages behind what the device may hold against the bytes.
	std::vector<Failure> failures_;
	/// Failures that the device has yet to be told of.
	std::vector<Failure> debts_;
	/// These keep locks and system calls from a program in which nothing fails.
	std::atomic<bool> everStarted_ = false;
	std::atomic<bool> doubted_ = false;
	std::atomic<bool> indebted_ = false;

	/// Its descriptor is in the user's hands, so no copy can stand for it.
	std::atomic<bool> published_;
	std::optional<Filler> refill_;
	Bequest bequest_;
	std::atomic<bool> inherited_ = false;
	std::optional<Error> loss_;
};

} // namespace ane
