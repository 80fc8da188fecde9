// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <ane/text.h>

#include "model_data.h"
#include "support.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ane
{

namespace
{

/// Nothing is taken to overlap. Documentation/models.rst says where the figures come from.
struct Costs {
	double taskNs;
	double waitNs;
	double multiplyAddsPerNs;
	double bytesPerNs;
	double valuesPerNs;

	std::chrono::nanoseconds of(const Work &work) const
	{
		const auto real = [](uint64_t count) { return static_cast<double>(count); };
		const double time = real(work.tasks) * taskNs + real(work.waits) * waitNs +
				    real(work.paddedMultiplyAdds) / multiplyAddsPerNs +
				    real(work.bytes) / bytesPerNs + real(work.values) / valuesPerNs;

		return std::chrono::nanoseconds(std::llround(std::min(time, 0x1p62)));
	}
};

constexpr Costs fastCosts{ 2000, 5000, 2400, 45, 40 };
constexpr Costs slowCosts{ 3000, 5000, 1000, 20, 15 };

} // namespace

std::string toString(Evidence evidence)
{
	if (evidence == Evidence::Silicon)
		return "silicon";
	return evidence == Evidence::Apple ? "apple" : "inferred";
}

Work &Work::operator+=(const Work &other)
{
	tasks += other.tasks;
	waits += other.waits;
	multiplyAdds += other.multiplyAdds;
	paddedMultiplyAdds += other.paddedMultiplyAdds;
	bytes += other.bytes;
	values += other.values;
	leastMultiplyAdds += other.leastMultiplyAdds;
	leastBytes += other.leastBytes;
	for (size_t i = 0; i < evidenceClasses; i++)
		tasksByEvidence.at(i) += other.tasksByEvidence.at(i);
	return *this;
}

Estimate estimate(const Work &work)
{
	return { fastCosts.of(work), slowCosts.of(work) };
}

std::string describeLayer(const Model &model, size_t index)
{
	constexpr size_t shown = 4;
	const ModelLayer &layer = model.layers().at(index);
	std::string nodes;

	for (size_t i = 0; i < std::min(layer.nodes.size(), shown); i++)
		nodes += fmt::format("{}'{}'", i ? ", " : ", from ", printable(layer.nodes[i]));
	if (layer.nodes.size() > shown)
		nodes += fmt::format(" and {} more", layer.nodes.size() - shown);
	return fmt::format("layer {} ({}{})", index, printable(layer.kind), nodes);
}

Model assemble(ModelParts parts, const std::string &name)
{
	auto data = std::make_shared<ModelHandle::Data>();

	data->name = printable(name);
	withContext(data->name, [&] { checkParts(parts); });
	for (const ModelParts::Port &port : parts.inputs)
		data->inputs.push_back(port.tensor);
	for (const ModelParts::Port &port : parts.outputs)
		data->outputs.push_back(port.tensor);
	for (const ModelParts::Layer &layer : parts.layers)
		data->layers.push_back(layer.about);
	data->parts = std::move(parts);
	return ModelHandle::wrap(std::move(data));
}

const ModelParts &partsOf(const Model &model)
{
	return ModelHandle::dataOf(model).parts;
}

Model::Model(std::shared_ptr<const Data> data) : data_(std::move(data)) {}

const std::string &Model::name() const
{
	return data_->name;
}

Generation Model::generation() const
{
	return data_->parts.generation;
}

const std::string &Model::compiler() const
{
	return data_->parts.compiler;
}

const std::vector<ModelTensor> &Model::inputs() const
{
	return data_->inputs;
}

const std::vector<ModelTensor> &Model::outputs() const
{
	return data_->outputs;
}

const std::vector<ModelLayer> &Model::layers() const
{
	return data_->layers;
}

const std::vector<Program> &Model::programs() const
{
	return data_->parts.programs;
}

size_t Model::jobCount() const
{
	return data_->parts.runs.size();
}

void Model::requireGeneration(Generation device) const
{
	if (device != generation())
		fail(ENOEXEC,
		     "{}: compiled for {}, but this is an {}; compile it again with --target {}",
		     name(), toString(generation()), toString(device),
		     device == Generation::H13 ? "m1" : "m2");
}

Work Model::work() const
{
	Work total;

	for (const ModelLayer &layer : layers())
		total += layer.work;
	return total;
}

uint64_t Model::scratchSize() const
{
	const ModelParts &parts = data_->parts;
	uint64_t size = std::accumulate(parts.buffers.begin(), parts.buffers.end(), uint64_t{});

	for (const auto *ports : { &parts.inputs, &parts.outputs })
		for (const ModelParts::Port &port : *ports)
			size -= parts.buffers[port.placement.buffer];
	return size;
}

} // namespace ane
