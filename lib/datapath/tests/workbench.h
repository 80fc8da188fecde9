// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/datapath.h>

#include "../targets.h"
#include "builder.h"

#include <cmath>
#include <cstring>

#include <gtest/gtest.h>
#include <hwy/targets.h>

namespace ane::datapath
{

using Values = std::vector<double>;

inline std::vector<Half> halves(const Values &values)
{
	std::vector<Half> result;

	result.reserve(values.size());
	for (const double value : values)
		result.push_back(Half::from(value));
	return result;
}

/// Small whole numbers with no short period, so that sums are exact and a misplaced one shows.
inline Values pattern(size_t count, unsigned seed = 0)
{
	Values values(count);

	for (size_t i = 0; i < count; i++)
		values[i] = static_cast<double>((i * i * 7 + i * 3 + seed) % 101 % 9) - 4;
	return values;
}

/// An engine with flat memory. Tile i starts at i MiB, and all but the constants begin as 0xa5.
class Workbench : public Memory
{
public:
	static constexpr size_t tileSize = 1 << 20;
	static constexpr unsigned firstTile = 5;
	static constexpr unsigned secondTile = 6;
	static constexpr unsigned outputTile = 4;

	explicit Workbench(Generation generation) : engine(generation), bytes(7 * tileSize)
	{
		std::memset(bytes.data(), 0xa5, bytes.size());
	}

	bool read(Stream stream, uint64_t address, std::span<std::byte> into) override
	{
		(stream == Stream::Source ? sourceBytes : coefficientBytes) += into.size();
		if (!reaches(address, into.size()))
			return false;
		std::memcpy(into.data(), &bytes[address], into.size());
		return true;
	}

	bool write(uint64_t address, std::span<const std::byte> from) override
	{
		writtenBytes += from.size();
		if (!reaches(address, from.size()))
			return false;
		std::memcpy(&bytes[address], from.data(), from.size());
		return true;
	}

	std::span<std::byte> tile(unsigned index)
	{
		return { &bytes.at(index * tileSize), tileSize };
	}

	void put(unsigned index, const Shape &shape, const Values &values)
	{
		pack(Layout::padded(shape), halves(values), tile(index), ane::Values::Raw);
	}

	Values output(const Shape &shape, size_t offset = 0)
	{
		std::vector<float> values(shape.elements());

		unpack(Layout::padded(shape), tile(outputTile).subspan(offset), values);
		return { values.begin(), values.end() };
	}

	Outcome execute(std::span<const uint32_t> words)
	{
		std::array<uint64_t, 8> bases{};

		for (size_t i = 0; i < bases.size(); i++)
			bases.at(i) = i * tileSize;
		std::copy(constants.begin(), constants.end(), tile(constantsTile).begin());
		return engine.execute(words, bases, *this);
	}

	/// Ports that name no tile get the usual ones.
	Outcome attempt(Task task)
	{
		for (const auto &[port, index] : { std::pair{ Port::Source1, firstTile },
						   std::pair{ Port::Source2, secondTile },
						   std::pair{ Port::Destination, outputTile } })
			if (!task.tile(port))
				task.bind(port, index);
		return execute(task.encode());
	}

	void run(const Task &task) { EXPECT_EQ(attempt(task).reason, ""); }

	/// For a task whose sources and result all have one shape.
	Values apply(const Task &task, const Values &first, const Values &second = {})
	{
		using enum Field;
		const Shape shape{ task.get(Groups), task.get(Cin), task.get(Hin), task.get(Win) };

		put(firstTile, shape, first);
		if (!second.empty())
			put(secondTile, shape, second);
		run(task);
		return output(shape);
	}

	Engine engine;
	std::vector<std::byte> bytes;
	std::vector<std::byte> constants;
	size_t sourceBytes = 0;
	size_t coefficientBytes = 0;
	size_t writtenBytes = 0;

private:
	bool reaches(uint64_t address, size_t size) const
	{
		return address >= tileSize && address <= bytes.size() &&
		       size <= bytes.size() - address;
	}
};

inline testing::AssertionResult ends(const Outcome &outcome, Status status, std::string_view words)
{
	if (outcome.status == status && outcome.reason.find(words) != std::string::npos)
		return testing::AssertionSuccess();
	return testing::AssertionFailure() << "status " << static_cast<int>(outcome.status) << ", '"
					   << outcome.reason << "', and not '" << words << "'";
}

/// Calls @p test with each instruction set that was compiled and that this processor has.
inline void onEveryTarget(const std::function<void()> &test)
{
	for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
		SCOPED_TRACE(hwy::TargetName(target));
		hwy::SetSupportedTargetsForTest(target);
		test();
	}
	hwy::SetSupportedTargetsForTest(0);
}

inline uint32_t bitsOf(double value)
{
	return Half::from(value).bits;
}

constexpr Shape row(size_t width)
{
	return { 1, 1, 1, static_cast<uint32_t>(width) };
}

/// A suite that runs on each generation.
class BothGenerations : public testing::TestWithParam<Generation>
{
protected:
	Generation generation = GetParam();
	Workbench bench{ generation };
};

#define ON_BOTH_GENERATIONS(suite)                                                                 \
	INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(Generation::H13, Generation::H14))

} // namespace ane::datapath

namespace ane
{

inline std::ostream &operator<<(std::ostream &stream, Generation generation)
{
	return stream << 'H' << static_cast<unsigned>(generation);
}

} // namespace ane
