// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "number.h"
#include "stages.h"
#include "table_format.h"

#include <atomic>
#include <cmath>
#include <cstring>

namespace ane::datapath
{

using namespace table;

namespace
{

constexpr size_t halfCount = 0x10000;
/// A NaN, which no table gives.
constexpr uint16_t unknown = 0xffff;

} // namespace

Table::Table(TableBytes bytes)
{
	// Beyond this the knots have shrunk to a point, or grown past every input, all the same.
	constexpr int largestShift = 64;
	std::array<Half, wordCount> words{};

	std::memcpy(words.data(), bytes.data(), sizeof(words));
	for (size_t i = 0; i < values_.size(); i++)
		values_.at(i) = valueOf(words.at(i));
	step_ = std::ldexp(1, std::clamp<int>(static_cast<int16_t>(words[shift].bits),
					      -largestShift, largestShift));
	mode_ = words[form].bits & modeMask;
	symmetry_ = words[form].bits >> symmetryShift;

	if (mode_ == 8 || mode_ > ModeExp2)
		throw Stop(
			Status::Unsupported,
			fmt::format("the lookup table's mode is {}, which is not modelled", mode_));
	if (symmetry_ != SymmetryNone && symmetry_ != SymmetryOdd && symmetry_ != SymmetryPositive)
		throw Stop(Status::Unsupported,
			   fmt::format("the lookup table's symmetry is {}, which is not modelled",
				       symmetry_));
}

/// Walks outward from the knot at @p origin. Silicon rounds at each of the three steps.
double Table::curve(double position, int origin) const
{
	const int direction = position < 0 ? -1 : 1;
	const int room = position < 0 ? origin : intervals - origin;

	if (!room)
		return values_.at(knots + origin);

	const auto whole = static_cast<int>(std::min<double>(std::abs(position), room - 1));
	const double near = values_.at(knots + origin + direction * whole);
	const double far = values_.at(knots + origin + direction * (whole + 1));

	if (std::abs(position) == room)
		return far;
	return rounded(near + rounded((std::abs(position) - whole) * rounded(far - near)));
}

double Table::withinLimits(double x) const
{
	if (mode_ <= ModeNegative) {
		const int origin = static_cast<int>(mode_) * intervals / 2;
		const double position = x * step_;

		if (position == 0 || (position > -origin && position < intervals - origin))
			return curve(position, origin);

		const size_t line = x < 0 ? leftLine : rightLine;
		return values_.at(line) * x + values_.at(line + 1);
	}

	const double whole = std::floor(x);
	int exponent = 0;
	double mantissa = std::frexp(x, &exponent);

	switch (mode_) {
	case ModeFraction:
		return x - whole;
	case ModeFloor:
		return whole + curve((x - whole) * step_, 0);
	case ModeRoot:
	case ModeReciprocalRoot:
		if (exponent % 2) {
			mantissa *= 2;
			exponent--;
		}
		return std::ldexp(curve(mantissa * step_, 0),
				  mode_ == ModeRoot ? exponent / 2 : -exponent / 2);
	case ModeReciprocal:
		return std::ldexp(curve((mantissa - 0.5) * step_, 0), -exponent);
	case ModeLog2:
		return curve((mantissa - 0.5) * step_, 0) + exponent;
	default:
		return std::ldexp(curve((x - whole) * step_, 0), static_cast<int>(whole));
	}
}

Half Table::operator()(Half input) const
{
	const double x = valueOf(input);
	const double folded = symmetry_ ? std::abs(x) : x;

	if (x < 0 && symmetry_ == SymmetryPositive)
		return {};

	const double y = folded <= values_[low]    ? values_[below]
			 : folded >= values_[high] ? values_[above]
						   : withinLimits(folded);
	return roundToHalf(x < 0 && symmetry_ == SymmetryOdd ? -y : y);
}

Lookup::Lookup(TableBytes bytes) : table_(bytes)
{
	std::ranges::copy(bytes, bytes_.begin());
}

bool Lookup::isFor(TableBytes bytes) const
{
	return std::memcmp(bytes.data(), bytes_.data(), tableSize) == 0;
}

void Lookup::expect(uint64_t values)
{
	// These take longer to work out than the answers take to set up.
	constexpr uint64_t worthRemembering = 0x1000;

	expected_ += values;
	if (answers_ || expected_ < worthRemembering)
		return;
	answers_ = std::make_unique_for_overwrite<uint16_t[]>(halfCount);
	std::fill_n(answers_.get(), halfCount, unknown);
}

void Lookup::apply(std::span<Half> values) const
{
	uint16_t *answers = answers_.get();

	if (!answers) {
		std::ranges::transform(values, values.begin(), std::cref(table_));
		return;
	}
	for (Half &value : values) {
		const std::atomic_ref answer(answers[value.bits]);
		uint16_t bits = answer.load(std::memory_order_relaxed);

		if (bits == unknown) [[unlikely]] {
			bits = table_(value).bits;
			answer.store(bits, std::memory_order_relaxed);
		}
		value.bits = bits;
	}
}

void Tables::begin(uint64_t values)
{
	while (lookups_.size() > neuralEngines)
		lookups_.pop_back();
	values_ = values;
}

const Lookup &Tables::find(TableBytes bytes)
{
	const auto found = std::ranges::find_if(
		lookups_, [&](const Lookup &lookup) { return lookup.isFor(bytes); });

	if (found == lookups_.end())
		lookups_.emplace_front(bytes);
	else
		lookups_.splice(lookups_.begin(), lookups_, found);
	lookups_.front().expect(values_);
	return lookups_.front();
}

} // namespace ane::datapath
