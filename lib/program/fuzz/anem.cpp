// SPDX-License-Identifier: GPL-2.0-only OR MIT
// An input is a whole .anem file, or a manifest. The checksum would keep changes from a manifest
// in a file, so one of those is first packed with the sample's programs.
#include "archive.h"
#include "placement.h"
#include "sample_model.h"

#include <algorithm>
#include <utility>

namespace
{

using namespace ane;
using Bytes = std::vector<std::byte>;

constexpr uint64_t mostBytes = 1 << 20;

archive::NewMember memberOf(const std::string &name, std::span<const std::byte> bytes)
{
	return { name, bytes.size(), [bytes](uint64_t offset, std::span<std::byte> into) {
			std::copy_n(&bytes[offset], into.size(), into.data());
		} };
}

Bytes packed(std::span<const std::byte> manifest)
{
	static const Model sample = test::sampleModel(Generation::H13);
	static const Bytes first = encodeHwx(sample.programs()[0]);
	static const Bytes second = encodeHwx(sample.programs()[1]);
	Bytes file;

	archive::write(std::array{ memberOf(std::string(manifestName), manifest),
				   memberOf("0.hwx", first), memberOf("1.hwx", second) },
		       [&](uint64_t offset, std::span<const std::byte> bytes) {
			       file.resize(std::max(file.size(), offset + bytes.size()));
			       std::copy_n(bytes.data(), bytes.size(), file.data() + offset);
		       });
	return file;
}

/// The sanitizer sees any access outside the buffer.
void touch(const ModelParts &parts, const Placement &placement, const Dims &dims)
{
	if (parts.buffers[placement.buffer] > mostBytes ||
	    std::cmp_greater(elementsOf(dims), mostBytes))
		return;

	Bytes buffer(parts.buffers[placement.buffer]);
	std::vector<Half> dense(elementsOf(dims));
	scatter(placement, dense, buffer);
	gather(placement, buffer, dense);
}

void exercise(const Model &model)
{
	const ModelParts &parts = partsOf(model);

	for (const auto *ports : { &parts.inputs, &parts.outputs })
		for (const ModelParts::Port &port : *ports)
			touch(parts, port.placement, port.tensor.dims);
	for (size_t i = 0; i < parts.layers.size(); i++) {
		touch(parts, parts.layers[i].result, parts.layers[i].about.dims);
		describeLayer(model, i);
	}
	estimate(model.work());
	prefixOf(parts, parts.layers.size() / 2);

	// Whatever can be written can be read again.
	const Bytes again = model.encode();
	try {
		if (Model::parse(again).layers() != model.layers())
			std::abort();
	} catch (const Error &) {
		std::abort();
	}
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
try {
	const std::span input = as_bytes(std::span(data, size));

	exercise(Model::parse(size && *data == '{' ? packed(input)
						   : Bytes(input.begin(), input.end())));
	return 0;
} catch (const Error &) {
	return 0;
}
