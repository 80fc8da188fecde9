// SPDX-License-Identifier: GPL-2.0-only OR MIT
// whisper.cpp's model files.
#pragma once

#include <ane/graph.h>

#include <exception>

#include "library.h"

namespace ane::whisper
{

/// A tensor as the file has it.
struct Stored {
	/// ggml's number for it.
	int32_t type = 0;
	/// Outermost first.
	Dims dims;
	std::vector<std::byte> bytes;

	/// Floats stay where they are. A quantised tensor is expanded to halves by ggml itself.
	Constant constant() const;
};

struct EncoderWeights {
	/// The most positions. Each takes two frames of the spectrogram.
	int64_t positions = 0;
	int64_t width = 0;
	int64_t heads = 0;
	int64_t layers = 0;
	int64_t bins = 0;
	std::map<std::string, Stored> tensors;
};

/// Keeps the encoder's part of a file that goes by in pieces of any size.
///
/// An item is looked at only when the byte after it arrives. whisper.cpp has accepted it by then,
/// and what whisper.cpp reads past the end of the file is never looked at.
class GgmlReader
{
public:
	void feed(std::span<const std::byte> bytes) noexcept;
	/// Throws whatever went wrong on the way.
	EncoderWeights finish();

private:
	enum class Item {
		Header,
		Filters,
		Tokens,
		TokenSize,
		Token,
		Tensor,
		Name,
		Values
	};

	void expect(Item item, int64_t size, bool keep = true);
	void advance();
	int64_t number(size_t index) const;
	void takeHeader();
	void takeName();
	void takeValues();

	static constexpr int64_t word = sizeof(int32_t);

	Item item_ = Item::Header;
	uint64_t missing_ = 14 * word;
	bool keep_ = true;
	std::vector<std::byte> held_;

	int64_t tokensLeft_ = 0;
	std::string name_;
	Stored tensor_;
	EncoderWeights weights_;
	std::exception_ptr failure_;
};

} // namespace ane::whisper
