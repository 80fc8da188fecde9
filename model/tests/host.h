// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "board.h"

#include <ane/reference.h>

#include <cstring>

namespace ane::test
{

/// A program's buffers in an address space, with its inputs filled in.
struct Loaded {
	reference::Workload workload;
	std::vector<Array> inputs;
	Buffer tasks;
	Buffer constants;
	/// By tile number.
	std::map<unsigned, Buffer> tiles;

	const Buffer &input() const { return tiles.at(workload.program.inputs()[0].index); }
	const Buffer &output() const { return tiles.at(workload.program.outputs()[0].index); }
};

/// What a driver of either family does with power, DARTs and buffers.
class Host : public Board
{
public:
	explicit Host(const std::string &soc, const std::string &settings = "",
		      const std::string &stats = "");

	/// The engine's power words, parents first.
	const std::vector<uint64_t> &domains() const { return domains_; }
	uint64_t aperture() const { return aperture_; }
	uint64_t dart(unsigned index) const { return aperture_ + 0x1800000 + 0x10000ULL * index; }
	AddressSpace &space() { return space_; }

	void setPower(uint64_t domain, bool on) { write(domain, on ? 0xf : 0); }
	/// Both act on the domains from the @p first in domains() on.
	void raise(size_t first = 0);
	void lower(size_t first = 0);

	void attach(unsigned index, const AddressSpace &space);
	void attachAll();
	void flushTlb(unsigned index);
	void flushTlbs();
	uint32_t latch(unsigned index);

	/// @p flags apply to the tensors' buffers.
	Loaded load(reference::Workload workload, unsigned flags = 0);
	/// "right", or what is wrong with the outputs.
	std::string verdict(const Loaded &loaded);
	bool isZero(const Buffer &buffer);

	template <typename T>
	T peek(const Buffer &buffer, uint64_t offset)
	{
		T value;
		std::memcpy(&value, ram(buffer.physical + offset, sizeof(T)).data(), sizeof(T));
		return value;
	}

	template <typename T>
	void poke(const Buffer &buffer, uint64_t offset, std::type_identity_t<T> value)
	{
		std::memcpy(ram(buffer.physical + offset, sizeof(T)).data(), &value, sizeof(T));
	}

private:
	bool m2_;
	uint64_t aperture_;
	std::vector<uint64_t> domains_;
	AddressSpace space_;
};

} // namespace ane::test
