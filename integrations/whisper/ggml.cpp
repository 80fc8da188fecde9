// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A file is a header, the mel filters, the tokens and then tensors to its end. Numbers have 32 bits
// and nothing is aligned.
#include "ggml.h"

#include <ane/half.h>
#include <ane/text.h>

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace ane::whisper
{
namespace
{

constexpr int64_t magic = 0x67676d6c;
constexpr int32_t ggmlFloat32 = 0;
constexpr int32_t ggmlFloat16 = 1;

void require(bool condition, std::string_view fault)
{
	if (!condition)
		throw Error(ENOEXEC, fmt::format("the model's file {}", fault));
}

} // namespace

Constant Stored::constant() const
{
	if (type == ggmlFloat32 || type == ggmlFloat16)
		return { type == ggmlFloat32 ? DataType::Float32 : DataType::Float16, dims, bytes,
			 nullptr };

	const TypeTraits &traits = *library().traits(type);
	const size_t rowSize = dims.back() / traits.blockValues * traits.blockSize;
	std::vector<float> row(dims.back());
	std::vector<Half> values(elementsOf(dims));
	auto next = values.begin();

	for (size_t offset = 0; offset < bytes.size(); offset += rowSize) {
		traits.toFloat(&bytes[offset], row.data(), dims.back());
		next = std::ranges::transform(row, next, Half::from).out;
	}
	return Constant::of(DataType::Float16, dims, std::move(values));
}

void GgmlReader::feed(std::span<const std::byte> bytes) noexcept
try {
	while (!bytes.empty() && !failure_) {
		while (!missing_)
			advance();

		const auto part = bytes.first(std::min<uint64_t>(missing_, bytes.size()));
		if (keep_)
			held_.insert(held_.end(), part.begin(), part.end());
		missing_ -= part.size();
		bytes = bytes.subspan(part.size());
	}
} catch (...) {
	failure_ = std::current_exception();
}

EncoderWeights GgmlReader::finish()
{
	if (failure_)
		std::rethrow_exception(failure_);
	if (item_ == Item::Values) {
		require(!missing_, "is cut short");
		takeValues();
	}
	require(!weights_.tensors.empty(), "holds no weights of an encoder");
	return std::move(weights_);
}

void GgmlReader::expect(Item item, int64_t size, bool keep)
{
	require(size >= 0, "has a negative size");
	item_ = item;
	missing_ = size;
	keep_ = keep;
	held_.clear();
}

int64_t GgmlReader::number(size_t index) const
{
	int32_t value = 0;

	std::memcpy(&value, &held_[index * word], word);
	return value;
}

void GgmlReader::advance()
{
	switch (item_) {
	case Item::Header:
		return takeHeader();
	case Item::Filters:
		return expect(Item::Tokens, word);
	case Item::Tokens:
		tokensLeft_ = number(0);
		[[fallthrough]];
	case Item::Token:
		return tokensLeft_-- > 0 ? expect(Item::TokenSize, word)
					 : expect(Item::Tensor, 3 * word);
	case Item::TokenSize:
		return expect(Item::Token, number(0), false);
	case Item::Tensor:
		require(number(0) >= 1 && number(0) <= 4 && number(1) >= 0, "has a damaged tensor");
		tensor_ = { static_cast<int32_t>(number(2)), Dims(number(0)), {} };
		return expect(Item::Name, number(0) * word + number(1));
	case Item::Name:
		return takeName();
	case Item::Values:
		takeValues();
		return expect(Item::Tensor, 3 * word);
	}
}

void GgmlReader::takeHeader()
{
	require(number(0) == magic, "is not in whisper.cpp's format");
	weights_ = { number(2), number(3), number(4), number(5), number(10), {} };
	require(weights_.heads > 0 && weights_.width % weights_.heads == 0,
		"has heads that do not divide the encoder's width");
	expect(Item::Filters, elementsOf({ number(12), number(13), word }), false);
}

void GgmlReader::takeName()
{
	const size_t rank = tensor_.dims.size();

	for (size_t axis = 0; axis < rank; axis++)
		tensor_.dims[rank - 1 - axis] = number(axis);
	name_.assign(reinterpret_cast<const char *>(held_.data()) + rank * word,
		     held_.size() - rank * word);

	const TypeTraits &traits = *library().traits(tensor_.type);
	require((tensor_.type == ggmlFloat32 || traits.toFloat) &&
			tensor_.dims.back() % traits.blockValues == 0,
		fmt::format("has {} in a form that ggml can't expand", printable(name_)));

	const int64_t blocks = elementsOf(tensor_.dims) / traits.blockValues;
	expect(Item::Values, blocks * static_cast<int64_t>(traits.blockSize),
	       name_.starts_with("encoder."));
}

void GgmlReader::takeValues()
{
	if (!keep_)
		return;
	tensor_.bytes = std::exchange(held_, {});
	weights_.tensors[name_] = std::exchange(tensor_, {});
}

} // namespace ane::whisper
