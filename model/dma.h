// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "dart.h"

#include <ane/engine.h>

namespace ane::model
{

/// Both move what they can, and return false at the first page that faults. Whatever lies behind a
/// mapping and is not RAM reads as zero and ignores writes.
bool dmaRead(Machine &machine, Dart &dart, uint64_t iova, std::span<std::byte> into);
bool dmaWrite(Machine &machine, Dart &dart, uint64_t iova, std::span<const std::byte> from);

/// One job's way to memory: DART 1 for reads and DART 2 for writes. Nothing but the DARTs bounds
/// it (H18).
class Dma final : public datapath::Memory
{
public:
	Dma(Machine &machine, Darts &darts) : machine_(machine), darts_(darts) {}

	bool fetch(uint64_t address, std::span<std::byte> into);
	bool read(datapath::Stream stream, uint64_t address, std::span<std::byte> into) override;
	bool write(uint64_t address, std::span<const std::byte> from) override;

	/// From now on, tasks' data looks unmapped.
	void injectFault() { injected_ = true; }
	/// Faults are latched, but the task goes on: it reads zeros and its writes are lost.
	void ignoreFaults() { ignoreFaults_ = true; }
	/// Flips these bits of every byte.
	void corruptWrites(std::byte bits = std::byte{ 0x5a }) { corrupt_ = bits; }
	/// Sets the ranges by which strayed() judges writes.
	void expectWritesIn(std::vector<Range> ranges) { expected_ = std::move(ranges); }

	bool strayed() const { return strayed_; }
	/// The DART of the job's latest fault.
	std::optional<unsigned> faultedDart() const { return faultedDart_; }

private:
	uint64_t wrap(uint64_t address) const;
	bool readThrough(Dart &dart, uint64_t address, std::span<std::byte> into);
	bool fault(const Dart &dart);

	Machine &machine_;
	Darts &darts_;
	bool injected_ = false;
	bool ignoreFaults_ = false;
	std::optional<std::byte> corrupt_;
	bool strayed_ = false;
	std::vector<Range> expected_;
	std::optional<unsigned> faultedDart_;
};

} // namespace ane::model
