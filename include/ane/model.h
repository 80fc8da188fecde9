// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/dense.h>
#include <ane/program.h>

#include <array>
#include <chrono>
#include <variant>

namespace ane
{

/// A model beyond these is refused with E2BIG. Its buffers have the limits of a program's tiles.
namespace limits
{
constexpr uint64_t modelPrograms = 4096;
constexpr uint64_t modelBuffers = 4096;
constexpr uint64_t modelJobs = 65536;
constexpr uint64_t modelLayers = 65536;
/// In one tensor.
constexpr uint64_t modelAxes = 16;
constexpr uint64_t modelElements = 1ULL << 30;
constexpr uint64_t manifestSize = 32ULL << 20;
} // namespace limits

/// An input or an output of a model, as its source has it.
struct ModelTensor {
	/// The source's bytes, which may be anything: show it through printable().
	std::string name;
	/// Float32, Float16, Uint8 or Int8.
	DataType type = DataType::Float32;
	Dims dims;

	bool operator==(const ModelTensor &) const = default;
};

/// What speaks for the words of a task, from the most to the least.
enum class Evidence : uint32_t {
	/// Others report that tasks of this form, at sizes like these, ran on a real chip.
	Silicon,
	/// The formulas give the words of Apple's compiler, in every example known.
	Apple,
	Inferred,
};

constexpr size_t evidenceClasses = 3;

/// "silicon", "apple" or "inferred".
ANE_EXPORT std::string toString(Evidence evidence);

/// What tasks ask of the engine.
struct Work {
	uint64_t tasks = 0;
	/// Tasks that wait for earlier writes to reach memory.
	uint64_t waits = 0;
	uint64_t multiplyAdds = 0;
	/// The same, in whole work units.
	uint64_t paddedMultiplyAdds = 0;
	/// To and from memory.
	uint64_t bytes = 0;
	/// Through the planar engine or a bypass.
	uint64_t values = 0;
	/// What the source asks for: its multiply-adds, and the bytes that each fused layer would
	/// move if it read its padded inputs and weights and wrote its result once.
	uint64_t leastMultiplyAdds = 0;
	uint64_t leastBytes = 0;
	std::array<uint64_t, evidenceClasses> tasksByEvidence{};

	ANE_EXPORT Work &operator+=(const Work &other);
	bool operator==(const Work &) const = default;
};

/// By a cost model, and not measured. The fast end is an M1 at full clock.
struct Estimate {
	std::chrono::nanoseconds fast{};
	std::chrono::nanoseconds slow{};
};

ANE_EXPORT Estimate estimate(const Work &work);

/// A short, fixed sequence of tasks, and how many of a layer's tasks have it.
struct FormUse {
	std::string name;
	Evidence evidence = Evidence::Inferred;
	uint32_t tasks = 0;

	bool operator==(const FormUse &) const = default;
};

/// Consecutive tasks that compute one tensor.
struct ModelLayer {
	/// Such as "conv 3x3 relu".
	std::string kind;
	/// The source's nodes that it came from. Show them through printable().
	std::vector<std::string> nodes;
	/// The source's name for the tensor, or empty if the source has no such tensor.
	std::string result;
	Dims dims;
	std::vector<FormUse> forms;
	Work work;

	bool operator==(const ModelLayer &) const = default;
};

/// A compiled network, as an .anem file holds it: immutable, cheap to copy and safe to share
/// between threads. Errors are those of Program.
class Model
{
public:
	/// The weights stay on disk until they are loaded, and the file stays open.
	ANE_EXPORT static Model read(const std::string &path);
	ANE_EXPORT static Model parse(std::vector<std::byte> bytes,
				      const std::string &name = "model");

	/// Writes through an OutputFile.
	ANE_EXPORT void write(const std::string &path) const;
	ANE_EXPORT std::vector<std::byte> encode() const;

	/// What messages call the model, already printable.
	ANE_EXPORT const std::string &name() const;
	ANE_EXPORT Generation generation() const;
	/// Such as "ane 1.1.0". Show it through printable().
	ANE_EXPORT const std::string &compiler() const;
	/// In the source's order.
	ANE_EXPORT const std::vector<ModelTensor> &inputs() const;
	ANE_EXPORT const std::vector<ModelTensor> &outputs() const;
	/// In the order in which they run.
	ANE_EXPORT const std::vector<ModelLayer> &layers() const;
	/// No two are equal. One run of the model is jobCount() jobs, each of one of them.
	ANE_EXPORT const std::vector<Program> &programs() const;
	ANE_EXPORT size_t jobCount() const;
	/// Of one whole run.
	ANE_EXPORT Work work() const;
	/// Bytes of the buffers that are neither inputs, outputs nor weights.
	ANE_EXPORT uint64_t scratchSize() const;

	/// Throws ENOEXEC, naming both families, unless the model is for @p device.
	ANE_EXPORT void requireGeneration(Generation device) const;

private:
	friend struct ModelHandle;
	struct Data;
	explicit Model(std::shared_ptr<const Data> data);

	std::shared_ptr<const Data> data_;
};

/// Such as "layer 3 (conv 3x3 relu, from 'conv1', 'relu1')", already printable.
ANE_EXPORT std::string describeLayer(const Model &model, size_t index);

/// Reads a .hwx, an .anec or an .anem file, and tells which by its contents.
ANE_EXPORT std::variant<Program, Model> readCompiled(const std::string &path,
						     const LoadOptions &options = {});

} // namespace ane
