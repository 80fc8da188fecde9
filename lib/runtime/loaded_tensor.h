// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "backend.h"
#include "model_parts.h"

namespace ane
{

/// The memory behind tensors that are bound together, and whether it holds a result.
///
/// A model's jobs each touch a part of a buffer, and a run is good only if all of them are. So this
/// keeps the account for the whole, and the device's record of spoilt bytes goes unused.
struct Contents {
	explicit Contents(Buffer initial) : buffer(std::move(initial)) {}

	/// Waits for the runs that stand in the way of @p access.
	void await(Access access);
	/// Why it holds no result, as far as that is known without waiting. Takes the lock.
	std::optional<Error> whyNoResult();

	ForkSafeMutex lock;
	Buffer buffer;
	/// For a model that reads and writes it: a run writes here, and then the two change places.
	std::optional<Buffer> spare;
	std::optional<Error> failure;
	/// Started runs whose ends have not been seen.
	std::optional<Fence> writer;
	std::vector<Fence> readers;
	/// While run() writes it, the forkCount() of that process.
	std::optional<unsigned> running;
	/// No infinity went into it, or into the runs that it came from.
	bool finite = true;
	/// No engine has written around the values.
	bool padded = true;
};

class LoadedTensor::Impl
{
public:
	Impl(Model whole, const ModelParts::Port &own, Role side, Device host, Buffer buffer,
	     std::shared_ptr<const void> loaded)
		: model(std::move(whole)), port(own), role(side), device(std::move(host)),
		  owner(std::move(loaded)), contents(std::make_shared<Contents>(std::move(buffer))),
		  source(role == Role::Output ? owner : nullptr)
	{
	}

	/// Such as "net.anem: input 'x'".
	std::string describe() const;
	std::span<Half> staging();

	const Model model;
	const ModelParts::Port &port;
	const Role role;
	const Device device;
	/// Stands for the LoadedModel.
	const std::shared_ptr<const void> owner;
	std::shared_ptr<Contents> contents;
	/// The owner of the output whose contents these are, if any.
	std::shared_ptr<const void> source;

private:
	std::vector<Half> staging_;
};

} // namespace ane
