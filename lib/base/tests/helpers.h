// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/error.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <span>

#include <gtest/gtest.h>

namespace ane
{

using Bytes = std::vector<std::byte>;

inline testing::AssertionResult failsWith(int code, std::string_view words,
					  const std::function<void()> &work)
{
	try {
		work();
	} catch (const Error &error) {
		if (error.code() == code &&
		    std::string_view(error.what()).find(words) != std::string::npos)
			return testing::AssertionSuccess();
		return testing::AssertionFailure()
		       << "errno " << error.code() << ": " << error.what();
	}
	return testing::AssertionFailure() << "it did not fail";
}

#define EXPECT_ERROR(code, words, ...) EXPECT_TRUE(failsWith(code, words, [&] { __VA_ARGS__; }))

inline Bytes bytesOf(std::string_view text)
{
	const std::span bytes = as_bytes(std::span(text));

	return { bytes.begin(), bytes.end() };
}

/// A temporary folder, removed with all that it holds.
class Folder
{
public:
	Folder() : path_(testing::TempDir() + "ane-XXXXXX") { EXPECT_TRUE(mkdtemp(path_.data())); }
	Folder(const Folder &) = delete;
	Folder &operator=(const Folder &) = delete;
	~Folder() { std::filesystem::remove_all(path_); }

	std::string operator/(const std::string &name) const { return path_ + "/" + name; }

	std::string write(const std::string &name, std::span<const std::byte> bytes) const
	{
		std::ofstream(*this / name, std::ios::binary)
			.write(reinterpret_cast<const char *>(bytes.data()), std::ssize(bytes));
		return *this / name;
	}

	std::string read(const std::string &name) const
	{
		std::ifstream file(*this / name, std::ios::binary);

		return { std::istreambuf_iterator<char>(file), {} };
	}

	size_t count() const
	{
		return std::distance(std::filesystem::directory_iterator(path_), {});
	}

private:
	std::string path_;
};

} // namespace ane
