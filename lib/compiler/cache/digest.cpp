// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "digest.h"

#define XXH_STATIC_LINKING_ONLY
#define XXH_IMPLEMENTATION
#define XXH_NAMESPACE ane_
#include <xxhash.h>

namespace ane
{

Digest::Digest(std::string_view secret)
	: state_(new XXH3_state_s{}, [](XXH3_state_s *state) { delete state; })
{
	XXH3_128bits_reset_withSecret(state_.get(), secret.data(), secretSize);
}

void Digest::append(std::span<const std::byte> bytes)
{
	if (!bytes.empty())
		XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
}

Cache::Key Digest::key() const
{
	const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());

	return { { hash.high64, hash.low64 } };
}

// With structured bindings, a new member stops the build until it has been thought about here.

void Digest::addOne(const Constant &constant)
{
	const auto &[type, dims, bytes, owner] = constant;

	add(type, dims, bytes);
}

void Digest::addOne(const Attribute &attribute)
{
	add(attribute.index());
	std::visit([this](const auto &value) { add(value); }, attribute);
}

void Digest::addOne(const Graph::Node &node)
{
	const auto &[op, inputs, outputs, attributes, name, domain] = node;

	add(op, inputs, outputs, attributes, name, domain);
}

void Digest::addOne(const Graph::Value &value)
{
	const auto &[name, type, dims, axisNames, ranked] = value;

	add(name, type, dims, axisNames, ranked);
}

void Digest::addOne(const Graph &graph)
{
	const auto &[name, opset, inputs, outputs, constants, nodes, dataFiles] = graph;

	add(opset, inputs, outputs, constants, nodes);
}

void Digest::addOne(const CompileOptions &options)
{
	const auto &[target, shapes, plain, progress] = options;

	add(target, shapes, plain);
}

} // namespace ane
