// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A tensor's values are raw bytes, a list in the field for its type, or part of another file.
#include <ane/text.h>

#include "axes.h"
#include "onnx.h"

#include <algorithm>
#include <charconv>

namespace ane::compiler::front
{

namespace
{

std::span<const std::byte> bytesOf(protozero::data_view view)
{
	return { reinterpret_cast<const std::byte *>(view.data()), view.size() };
}

/// Gives @p take each integer of a repeated field, packed or not.
template <typename Take>
void forEachInteger(Message &message, Take take)
{
	if (message.wire_type() == pbf_wire_type::varint)
		return take(message.get_int64());
	for (const int64_t value : message.get_packed_int64())
		take(value);
}

uint64_t decimal(const std::string &text)
{
	uint64_t value = 0;
	const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);

	if (error != std::errc() || end != text.data() + text.size())
		fail(ENOEXEC, "has '{}' for an offset or a length", printable(text));
	return value;
}

/// The values of a tensor that lists them in the field for its type.
std::vector<std::byte> listedValues(Message message, size_t elementSize, size_t size)
{
	std::vector<std::byte> bytes;
	const auto append = [&](std::span<const std::byte> more) {
		if (more.size() > size - bytes.size())
			fail(ENOEXEC, "has more values than its shape holds");
		bytes.insert(bytes.end(), more.begin(), more.end());
	};
	const auto appendNumber = [&](auto value) {
		append(as_bytes(std::span(&value, 1)).first(std::min(sizeof(value), elementSize)));
	};

	while (message.next()) {
		switch (message.tag_and_type()) {
		case delimited(4):
		case delimited(10):
			append(bytesOf(message.get_view()));
			break;
		case fixed32(4):
			appendNumber(message.get_fixed32());
			break;
		case fixed64(10):
			appendNumber(message.get_fixed64());
			break;
		case varint(5):
		case delimited(5):
		case varint(7):
		case delimited(7):
		case varint(11):
		case delimited(11):
			forEachInteger(message, appendNumber);
			break;
		default:
			message.skip();
		}
	}
	return bytes;
}

} // namespace

void Reader::integers(Message &message, Dims &into)
{
	forEachInteger(message, [&](int64_t value) {
		count();
		into.push_back(value);
	});
}

Contents Reader::external(const std::map<std::string, std::string> &keys, size_t size)
{
	if (!keys.contains("location"))
		fail(ENOEXEC, "has external data with no location");
	return external_.read(keys.at("location"),
			      keys.contains("offset") ? decimal(keys.at("offset")) : 0,
			      keys.contains("length") ? decimal(keys.at("length")) : size);
}

/// One of a type that DataType doesn't list gets no bytes. A node that reads it is refused.
std::pair<std::string, Constant> Reader::tensor(const Message &whole)
{
	std::string name;
	Constant constant = { DataType(), {}, {}, {} };
	std::map<std::string, std::string> keys;
	std::span<const std::byte> raw;
	std::span<const std::byte> floats;
	bool outside = false;

	count();
	for (Message message = whole; message.next();) {
		switch (message.tag_and_type()) {
		case varint(1):
		case delimited(1):
			integers(message, constant.dims);
			break;
		case varint(2):
			constant.type = static_cast<DataType>(message.get_uint32());
			break;
		case delimited(4):
			floats = bytesOf(message.get_view());
			break;
		case delimited(8):
			name = text(message);
			break;
		case delimited(9):
			raw = bytesOf(message.get_view());
			break;
		case delimited(13): {
			std::string key;
			std::string setting;

			for (Message entry = message.get_message(); entry.next();) {
				if (entry.tag_and_type() == delimited(1))
					key = text(entry);
				else if (entry.tag_and_type() == delimited(2))
					setting = text(entry);
				else
					entry.skip();
			}
			keys[key] = setting;
			break;
		}
		case varint(14):
			outside = message.get_enum() == 1;
			break;
		default:
			message.skip();
		}
	}
	if (!sizeOf(constant.type))
		return { name, constant };

	withContext(fmt::format("tensor '{}'", printable(name)), [&] {
		const size_t size = countOf(constant.dims) * sizeOf(constant.type);
		Contents contents = { raw.empty() ? floats : raw, file_.owner };

		if (outside)
			contents = external(keys, size);
		else if (raw.empty() && floats.size() != size)
			contents = Contents::of(listedValues(whole, sizeOf(constant.type), size));
		if (contents.bytes.size() != size)
			fail(ENOEXEC, "has {} bytes, where {} of {} needs {}",
			     contents.bytes.size(), toString(constant.dims),
			     toString(constant.type), size);
		constant.bytes = contents.bytes;
		constant.owner = contents.owner;
	});
	return { name, constant };
}

} // namespace ane::compiler::front
