// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace anectl
{

/// A JSON value for a report. It keeps nlohmann/json.hpp, which is slow to compile, in one file.
///
///     Json::object({ { "chip", "t8103" }, { "jobs", 3 } }).print();
class Json
{
public:
	Json();
	Json(bool value);
	Json(int64_t value);
	Json(uint64_t value);
	Json(double value);
	Json(std::string_view value);
	Json(const char *value) : Json(std::string_view(value)) {}
	Json(const std::string &value) : Json(std::string_view(value)) {}

	template <std::signed_integral T>
	Json(T value) : Json(static_cast<int64_t>(value))
	{
	}

	template <std::unsigned_integral T>
	Json(T value) : Json(static_cast<uint64_t>(value))
	{
	}

	template <typename T>
	Json(const std::optional<T> &value) : Json(value ? Json(*value) : Json())
	{
	}

	Json(const Json &other);
	Json(Json &&other) noexcept;
	Json &operator=(Json other) noexcept;
	~Json();

	/// Members keep their order.
	static Json object(std::initializer_list<std::pair<std::string_view, Json>> members = {});
	static Json array(std::initializer_list<Json> elements = {});

	Json &set(std::string_view key, Json value);
	Json &push(Json element);

	/// Plain ASCII, whatever the strings hold. Bytes that are not UTF-8 become U+FFFD.
	std::string dump() const;
	void print() const;

private:
	struct Value;
	std::unique_ptr<Value> value_;
};

} // namespace anectl
