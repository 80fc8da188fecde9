// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane_control.h>
#include <ane_model.h>

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

/// The tests drive the model through its C interface, and take every address and value from the
/// hardware's description, never from the model's own tables.
namespace ane::test
{

constexpr uint64_t page = 0x4000;
constexpr uint64_t us = 1000;
constexpr uint64_t ms = 1000 * us;

/// An emulator with RAM and a clock, and no CPU. A hazard does not stop it, so that a test can go
/// on to see what silicon would do; but one that the test does not take fails the test.
class Board
{
public:
	/// Throws if the model refuses the configuration.
	explicit Board(const std::string &soc, const std::string &settings = "",
		       const std::string &stats = "");
	Board(const Board &) = delete;
	Board &operator=(const Board &) = delete;
	~Board();

	const std::string &soc() const { return soc_; }

	uint64_t read(uint64_t address, unsigned size = 4);
	void write(uint64_t address, uint64_t value, unsigned size = 4);

	/// Lets time pass, firing the timer on the way.
	void wait(uint64_t time);
	/// The same on a host so slow that the timer does not fire.
	void waitWithoutTimer(uint64_t time) { now_ += time; }
	uint64_t now() const { return now_; }
	unsigned ticks() const { return ticks_; }
	bool irq(unsigned spi) { return irqs_[spi]; }
	void flush() { ops_->flush(model_); }

	/// Both throw the model's reason if it refuses.
	void set(const std::string &text) { request(ANE_CONTROL_REQUEST_SET, text); }
	std::string get(const std::string &key) { return request(ANE_CONTROL_REQUEST_GET, key); }
	uint64_t counter(ane_counter which);

	/// The different hazards since the last call, in order, separated by spaces.
	std::string takeHazards();
	const std::string &log() const { return log_; }
	bool logged(const std::string &text) const { return log_.find(text) != std::string::npos; }
	std::optional<int> exitStatus() const { return exitStatus_; }
	/// For a test that means to stop the run for another reason than a hazard.
	std::optional<int> takeExitStatus() { return std::exchange(exitStatus_, {}); }

	/// The physical address of new zeroed pages.
	uint64_t allocate(uint64_t size);
	std::span<std::byte> ram(uint64_t address, uint64_t size);

private:
	static Board &self(void *context) { return *static_cast<Board *>(context); }
	std::string request(uint32_t code, const std::string &text);
	void onLog(const std::string &text);
	bool isRam(uint64_t address, uint64_t size) const;

	std::string soc_;
	const ane_model_ops *ops_;
	ane_model *model_;
	std::vector<std::byte> ram_;
	uint64_t now_ = ms;
	uint64_t timer_ = ANE_MODEL_NEVER;
	unsigned ticks_ = 0;
	bool frozen_ = false;
	std::map<unsigned, bool> irqs_;
	std::string log_;
	std::vector<std::string> hazards_;
	std::optional<int> exitStatus_;
};

struct Buffer {
	uint64_t iova = 0;
	uint64_t physical = 0;
	uint64_t size = 0;
};

/// Page tables in the board's RAM, in the SoC's format.
class AddressSpace
{
public:
	enum Flags : unsigned {
		ReadOnly = 1,
		/// Cached on M2, or uncached on M1.
		WrongCaching = 2,
		NoSparePage = 4,
	};

	explicit AddressSpace(Board &board);

	uint64_t root() const { return root_; }
	void map(const Buffer &buffer, unsigned flags = 0);
	void unmap(const Buffer &buffer);
	/// New pages at a new address, followed by a spare page and then a hole.
	Buffer allocate(uint64_t size, unsigned flags = 0);

private:
	void setEntry(uint64_t iova, uint64_t entry);
	uint64_t encode(uint64_t physical) const;

	Board &board_;
	bool t8103_;
	bool m2_;
	uint64_t root_;
	/// By level and the bits of the address above it.
	std::map<std::pair<int, uint64_t>, uint64_t> tables_;
	uint64_t next_ = page;
};

} // namespace ane::test
