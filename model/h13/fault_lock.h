// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "soc.h"

#include <bitset>

namespace ane::model::h13
{

/// Hazard H6: after a DART fault, touching the engine hangs the machine. No driver can know of a
/// fault that lands after it has read the latch, so the rest of that polling pass is forgiven.
class FaultLock
{
public:
	/// The registers that a polling pass reads once each.
	enum class Polled {
		Count0,
		Count1,
		Status,
	};

	void latchRead(unsigned dart)
	{
		inPass_.set(dart, faulted_ != dart);
		seen_[dart].reset();
	}

	/// To be called before locked() for the same access.
	void polled(Polled which)
	{
		const auto index = static_cast<size_t>(which);
		for (unsigned dart = 0; dart < aperture::darts; dart++) {
			if (seen_[dart].test(index))
				inPass_.reset(dart);
			seen_[dart].set(index);
		}
	}

	void jobStarted() { inPass_.reset(); }
	void fault(unsigned dart) { faulted_ = dart; }
	void clear() { faulted_ = none; }

	bool locked() const { return faulted_ != none && !inPass_.test(faulted_); }

private:
	static constexpr unsigned none = aperture::darts;

	unsigned faulted_ = none;
	/// For each DART: whether a pass is under way that began by finding its latch clear.
	std::bitset<aperture::darts> inPass_;
	std::array<std::bitset<3>, aperture::darts> seen_;
};

} // namespace ane::model::h13
