// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/cache.h>

#include <ranges>

struct XXH3_state_s;

namespace ane
{

/// XXH3 with 128 bits, which reads weights as fast as memory gives them. Inputs that collide can
/// be made up by whoever knows its secret, so each cache has a random one.
///
/// Whatever varies in length goes in after its length, so no two sequences of values run together.
class Digest
{
public:
	static constexpr size_t secretSize = 192;

	/// @p secret outlives the digest.
	explicit Digest(std::string_view secret);

	template <typename... Values>
	Digest &add(const Values &...values)
	{
		(addOne(values), ...);
		return *this;
	}

	/// With no length before them.
	void append(std::span<const std::byte> bytes);

	Cache::Key key() const;

private:
	template <typename Number>
	requires std::is_arithmetic_v<Number> || std::is_enum_v<Number>
	void addOne(const Number &number) { append(std::as_bytes(std::span(&number, 1))); }

	template <std::ranges::sized_range Range>
	void addOne(const Range &range)
	{
		add(std::ranges::size(range));
		if constexpr (std::is_scalar_v<std::ranges::range_value_t<Range>>)
			append(std::as_bytes(std::span(range)));
		else
			for (const auto &element : range)
				add(element);
	}

	template <typename First, typename Second>
	void addOne(const std::pair<First, Second> &pair)
	{
		add(pair.first, pair.second);
	}

	void addOne(std::monostate) {}
	void addOne(const Constant &constant);
	void addOne(const Attribute &attribute);
	void addOne(const Graph::Node &node);
	void addOne(const Graph::Value &value);
	void addOne(const Graph &graph);
	void addOne(const CompileOptions &options);

	std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s *)> state_;
};

} // namespace ane
