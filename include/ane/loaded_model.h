// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Running a compiled model:
//
//     ane::LoadedModel network = ane::Device::open().load(ane::Model::read("resnet.anem"));
//     network.input("image").write(pixels);
//     network.run();
//     std::vector<float> logits = network.output(0).read<float>();
#pragma once

#include <ane/model.h>
#include <ane/network.h>

#include <functional>

namespace ane
{

/// Is called now and then with the share of the work that is done. It may throw, to stop.
using Progress = std::function<void(double done)>;

/// An input or an output of a loaded model. Values go in and come out dense and in row-major
/// order, however the engine keeps them. It starts as zeros, and keeps its contents between runs.
///
/// After a run fails, its outputs hold no result until another run or write() replaces them.
/// Whoever reads them gets the run's error, and a run that needs them fails with ECANCELED.
class LoadedTensor
{
public:
	ANE_EXPORT const ModelTensor &about() const;
	const std::string &name() const { return about().name; }
	DataType type() const { return about().type; }
	const Dims &dims() const { return about().dims; }
	ANE_EXPORT size_t elements() const;
	/// False if an infinity went into it by write(), or into a run that its values came from.
	ANE_EXPORT bool finite() const;

	/// Takes exactly elements() values of any @p type, which need not be aligned, once the runs
	/// that were started on the tensor have ended. Floats are rounded to nearest, and
	/// infinities pass. EINVAL, with nothing changed, for a NaN, a finite value beyond
	/// float16's range, an integer that would change, or a fraction for a tensor of integers.
	ANE_EXPORT void write(DataType type, std::span<const std::byte> values);
	void write(std::span<const float> values) { write(DataType::Float32, as_bytes(values)); }
	void write(std::span<const Half> values) { write(DataType::Float16, as_bytes(values)); }
	void write(std::span<const uint8_t> values) { write(DataType::Uint8, as_bytes(values)); }
	void write(std::span<const int8_t> values) { write(DataType::Int8, as_bytes(values)); }

	/// Gives the values as float32, float16 or type(), once the run that was started to write
	/// them has ended. Integers are rounded to nearest even and saturated. An infinity that
	/// came from finite inputs is EOVERFLOW.
	ANE_EXPORT void read(DataType type, std::span<std::byte> values) const;
	void read(std::span<float> to) const { read(DataType::Float32, as_writable_bytes(to)); }
	void read(std::span<Half> to) const { read(DataType::Float16, as_writable_bytes(to)); }
	void read(std::span<uint8_t> to) const { read(DataType::Uint8, as_writable_bytes(to)); }
	void read(std::span<int8_t> to) const { read(DataType::Int8, as_writable_bytes(to)); }

	template <typename T>
	std::vector<T> read() const
	{
		std::vector<T> values(elements());
		read(std::span(values));
		return values;
	}

	/// Makes this input and @p other one tensor, with the contents of @p other and no copy.
	/// They must have one shape and lie alike, which CompileOptions::plain ensures.
	///
	/// If @p other is an output of the same model, each run reads what the run before it wrote,
	/// or what write() has put there since. That is how a decoder keeps its cache.
	ANE_EXPORT void bind(const LoadedTensor &other);

	/// From now on the tensor holds no result, for this reason.
	ANE_EXPORT void markFailed(const Error &reason);

	LoadedTensor(LoadedTensor &&) = default;
	LoadedTensor(const LoadedTensor &) = delete;
	LoadedTensor &operator=(const LoadedTensor &) = delete;
	LoadedTensor &operator=(LoadedTensor &&) = delete;
	~LoadedTensor() = default;

private:
	friend struct Handles;
	class Impl;
	explicit LoadedTensor(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

	std::shared_ptr<Impl> impl_;
};

/// A model that is loaded on a device, with its tensors. It keeps the device open. Use it from one
/// thread at a time; different ones need no locking.
class LoadedModel
{
public:
	ANE_EXPORT LoadedModel(LoadedModel &&other) noexcept;
	ANE_EXPORT LoadedModel &operator=(LoadedModel &&other) noexcept;
	ANE_EXPORT ~LoadedModel();

	ANE_EXPORT const Model &model() const;

	/// In the order of Model::inputs() and outputs(). They stay valid if this object moves.
	ANE_EXPORT std::span<LoadedTensor> inputs();
	ANE_EXPORT std::span<LoadedTensor> outputs();

	/// Throw ENOENT, naming the tensors that there are.
	ANE_EXPORT LoadedTensor &input(size_t index);
	ANE_EXPORT LoadedTensor &input(std::string_view name);
	ANE_EXPORT LoadedTensor &output(size_t index);
	ANE_EXPORT LoadedTensor &output(std::string_view name);

	/// Runs the model's jobs in order and waits for them, with no allocation. The deadline is
	/// that of each job. On a simulated device, a layer that overflows is EOVERFLOW.
	ANE_EXPORT void run(const RunOptions &options = {});
	/// Only a simulated device reports progress.
	ANE_EXPORT void run(const RunOptions &options, const Progress &progress);

	/// Queues the jobs, waiting whenever Limits::queuedJobs are unfinished. The fence ends with
	/// the last of them, and has the error of the first that failed.
	ANE_EXPORT Fence start(const RunOptions &options = {});

private:
	friend struct Handles;
	class Impl;
	explicit LoadedModel(std::unique_ptr<Impl> impl);

	std::unique_ptr<Impl> impl_;
};

} // namespace ane
