// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "board.h"

#include <ane/error.h>

#include <algorithm>
#include <cstring>

#include <gtest/gtest.h>

namespace ane::test
{

namespace
{

/// Above 4 GiB, so that a truncated address shows.
constexpr uint64_t ramBase = 0x8'0000'0000;
constexpr uint64_t ramLimit = 1ULL << 30;

} // namespace

Board::Board(const std::string &soc, const std::string &settings, const std::string &stats)
	: soc_(soc), ops_(ane_model_get_ops(ANE_MODEL_ABI))
{
	const ane_model_host host = {
		.context = this,
		.now = [](void *context) { return self(context).now_; },
		.set_timer = [](void *context, uint64_t time) { self(context).timer_ = time; },
		.freeze_time = [](void *context, bool frozen) { self(context).frozen_ = frozen; },
		.set_irq = [](void *context, unsigned spi,
			      bool level) { self(context).irqs_[spi] = level; },
		.read_ram =
			[](void *context, uint64_t address, void *data, size_t size) {
				if (!self(context).isRam(address, size))
					return false;
				std::memcpy(data, self(context).ram(address, size).data(), size);
				return true;
			},
		.write_ram =
			[](void *context, uint64_t address, const void *data, size_t size) {
				if (!self(context).isRam(address, size))
					return false;
				std::memcpy(self(context).ram(address, size).data(), data, size);
				return true;
			},
		.log = [](void *context, const char *text) { self(context).onLog(text); },
		.stop = [](void *context, int status) { self(context).exitStatus_ = status; },
	};
	const ane_model_config config = { soc.c_str(), settings.c_str(), stats.c_str() };
	std::array<char, 1024> error{};

	model_ = ops_->create(&host, &config, error.data(), error.size());
	if (!model_)
		throw Error(EINVAL, error.data());
	ram_.reserve(ramLimit);
}

Board::~Board()
{
	ops_->destroy(model_);
	EXPECT_EQ(takeHazards(), "") << log_;
	EXPECT_EQ(exitStatus_.value_or(ANE_MODEL_EXIT_HAZARD), ANE_MODEL_EXIT_HAZARD) << log_;
	EXPECT_FALSE(frozen_);
}

uint64_t Board::read(uint64_t address, unsigned size)
{
	return ops_->read(model_, address, size);
}

void Board::write(uint64_t address, uint64_t value, unsigned size)
{
	const ane_model_region *regions = nullptr;
	const size_t count = ops_->regions(model_, &regions);

	if (std::none_of(regions, regions + count,
			 [&](const auto &region) { return address - region.base < region.size; }))
		ADD_FAILURE() << "the model does not claim " << std::hex << address;
	ops_->write(model_, address, size, value);
}

void Board::wait(uint64_t time)
{
	const uint64_t end = now_ + time;

	while (timer_ <= end) {
		now_ = std::max(now_, timer_);
		timer_ = ANE_MODEL_NEVER;
		ticks_++;
		ops_->tick(model_);
	}
	now_ = end;
}

std::string Board::request(uint32_t code, const std::string &text)
{
	constexpr uint64_t shared = ANE_CONTROL_BASE + ANE_CONTROL_TEXT;

	for (size_t i = 0; i <= text.size() && i < ANE_CONTROL_TEXT_SIZE; i++)
		write(shared + i, static_cast<uint8_t>(text[i]), 1);
	write(ANE_CONTROL_BASE + ANE_CONTROL_REQUEST, code);

	std::string answer;
	while (const uint64_t byte = read(shared + answer.size(), 1))
		answer += static_cast<char>(byte);
	if (read(ANE_CONTROL_BASE + ANE_CONTROL_REQUEST))
		throw Error(EINVAL, answer);
	return answer;
}

uint64_t Board::counter(ane_counter which)
{
	return read(ANE_CONTROL_BASE + ANE_CONTROL_COUNTERS + sizeof(uint64_t) * which, 8);
}

void Board::onLog(const std::string &text)
{
	const std::string prefix = "ane-model: hazard ";

	log_ += text;
	if (!text.starts_with(prefix))
		return;

	const std::string id =
		text.substr(prefix.size(), text.find(':', prefix.size()) - prefix.size());
	if (std::ranges::find(hazards_, id) == hazards_.end())
		hazards_.push_back(id);
}

std::string Board::takeHazards()
{
	std::string ids;
	for (const std::string &id : hazards_)
		ids += (ids.empty() ? "" : " ") + id;
	hazards_.clear();
	return ids;
}

uint64_t Board::allocate(uint64_t size)
{
	const uint64_t offset = ram_.size();

	ram_.resize(offset + (size + page - 1) / page * page);
	return ramBase + offset;
}

bool Board::isRam(uint64_t address, uint64_t size) const
{
	return address - ramBase < ram_.size() && size <= ram_.size() - (address - ramBase);
}

std::span<std::byte> Board::ram(uint64_t address, uint64_t size)
{
	if (!isRam(address, size))
		throw Error(EFAULT, "the test reached outside RAM");
	return std::span(ram_).subspan(address - ramBase, size);
}

AddressSpace::AddressSpace(Board &board)
	: board_(board), t8103_(board.soc() == "t8103"),
	  m2_(board.soc() == "t8112" || board.soc().starts_with("t602")),
	  root_(board.allocate(page))
{
}

uint64_t AddressSpace::encode(uint64_t physical) const
{
	return (t8103_ ? physical : physical >> 4) | 1;
}

void AddressSpace::setEntry(uint64_t iova, uint64_t entry)
{
	const auto store = [&](uint64_t table, int level, uint64_t value) {
		const uint64_t index = iova >> (14 + 11 * level) & 0x7ff;
		std::memcpy(board_.ram(table + 8 * index, 8).data(), &value, 8);
	};
	uint64_t table = root_;

	for (int level = board_.soc().starts_with("t602") ? 2 : 1; level > 0; level--) {
		uint64_t &next = tables_[{ level, iova >> (14 + 11 * level) }];
		if (!next) {
			next = board_.allocate(page);
			store(table, level, encode(next));
		}
		table = next;
	}
	store(table, 0, entry);
}

void AddressSpace::map(const Buffer &buffer, unsigned flags)
{
	uint64_t bits = 0xfffULL << 40;

	if (t8103_ || m2_ != static_cast<bool>(flags & WrongCaching))
		bits |= 2;
	if (flags & ReadOnly)
		bits |= t8103_ ? 0x80 : 4;
	for (uint64_t offset = 0; offset < buffer.size; offset += page)
		setEntry(buffer.iova + offset, encode(buffer.physical + offset) | bits);
}

void AddressSpace::unmap(const Buffer &buffer)
{
	for (uint64_t offset = 0; offset < buffer.size; offset += page)
		setEntry(buffer.iova + offset, 0);
}

Buffer AddressSpace::allocate(uint64_t size, unsigned flags)
{
	const uint64_t mapped = (size + page - 1) / page * page + (flags & NoSparePage ? 0 : page);
	const Buffer buffer = { next_, board_.allocate(mapped), size };

	map({ buffer.iova, buffer.physical, mapped }, flags);
	next_ += mapped + page;
	return buffer;
}

} // namespace ane::test
