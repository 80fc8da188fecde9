// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The part of the bridge that compiles, shows and runs models.
#include "bridge.h"

#include <ane/verify.h>

using namespace bridge;

namespace
{

// The structs below are repeated in _native.py.

struct WorkFacts {
	uint64_t tasks, waits, multiplyAdds, paddedMultiplyAdds, bytes, values, leastMultiplyAdds,
		leastBytes;
	std::array<uint64_t, ane::evidenceClasses> tasksByEvidence;
	double fast, slow;
};

struct ModelFacts {
	const char *name;
	const char *compiler;
	uint64_t generation, inputs, outputs, layers, jobs, programs, scratchSize;
	WorkFacts work;
};

struct PortFacts {
	const char *name;
	const int64_t *dims;
	uint64_t rank, type;
};

struct LayerFacts {
	const char *kind;
	const char *result;
	const int64_t *dims;
	uint64_t rank, nodes, forms;
	WorkFacts work;
};

/// A node or a form.
struct PartFacts {
	const char *name;
	uint64_t evidence, tasks;
};

/// Sets @p returned, unless Python raised an exception.
using Callback = void (*)(double done, const void *values, size_t count, int *returned);

void invoke(Callback callback, double done, std::span<const ane::Half> values = {})
{
	int returned = 0;

	callback(done, values.data(), values.size(), &returned);
	if (!returned)
		throw ane::Error(EINTR, "interrupted");
}

WorkFacts factsOf(const ane::Work &work)
{
	const ane::Estimate time = estimate(work);

	return { work.tasks,
		 work.waits,
		 work.multiplyAdds,
		 work.paddedMultiplyAdds,
		 work.bytes,
		 work.values,
		 work.leastMultiplyAdds,
		 work.leastBytes,
		 work.tasksByEvidence,
		 seconds(time.fast),
		 seconds(time.slow) };
}

/// @p progress may be null.
ane::CompileOptions optionsOf(Object *object, Callback progress)
{
	ane::CompileOptions options = get<ane::CompileOptions>(*object);

	if (progress)
		options.progress = [progress](double done) { invoke(progress, done); };
	return options;
}

ane::LoadedTensor &portOf(Object *network, size_t index)
{
	return bridge::tensorOf(get<ane::LoadedModel>(*network), index);
}

} // namespace

extern "C" {

int anepy_default_target(int *generation)
{
	return guarded([&] {
		*generation = static_cast<int>(ane::defaultTarget().value_or(ane::Generation{}));
	});
}

int anepy_options_create(size_t target, Object **result)
{
	return create(result,
		      [&] { return ane::CompileOptions{ static_cast<ane::Generation>(target) }; });
}

int anepy_options_shape(Object *options, const char *name, const int64_t *dims, size_t rank)
{
	return guarded(
		[&] { get<ane::CompileOptions>(*options).shapes[name].assign(dims, dims + rank); });
}

int anepy_options_plain(Object *options, const char *name)
{
	return guarded([&] { get<ane::CompileOptions>(*options).plain.insert(name); });
}

int anepy_compile_file(const char *path, Object *options, Callback progress, Object **result)
{
	return create(result, [&] { return ane::compile(path, optionsOf(options, progress)); });
}

int anepy_compile_bytes(const std::byte *bytes, size_t size, const char *name, Object *options,
			Callback progress, Object **result)
{
	return create(result, [&] {
		return ane::compile(ane::parseOnnx({ bytes, bytes + size }, name),
				    optionsOf(options, progress));
	});
}

int anepy_model_read(const char *path, Object **result)
{
	return create(result, [&] { return ane::Model::read(path); });
}

int anepy_model_parse(const std::byte *bytes, size_t size, Object **result)
{
	return create(result, [&] { return ane::Model::parse({ bytes, bytes + size }); });
}

/// Gives a model or a program.
int anepy_compiled_read(const char *path, int *isModel, Object **result)
{
	return create(result, [&] {
		const auto compiled = ane::readCompiled(path);

		*isModel = holds_alternative<ane::Model>(compiled);
		return std::visit([](const auto &each) { return Object(each); }, compiled);
	});
}

int anepy_model_write(Object *model, const char *path)
{
	return guarded([&] { get<ane::Model>(*model).write(path); });
}

int anepy_model_facts(Object *object, ModelFacts *facts)
{
	return guarded([&] {
		const auto &model = get<ane::Model>(*object);
		*facts = { model.name().c_str(),
			   model.compiler().c_str(),
			   static_cast<uint64_t>(model.generation()),
			   model.inputs().size(),
			   model.outputs().size(),
			   model.layers().size(),
			   model.jobCount(),
			   model.programs().size(),
			   model.scratchSize(),
			   factsOf(model.work()) };
	});
}

int anepy_model_tensor(Object *object, size_t index, PortFacts *facts)
{
	return guarded([&] {
		const auto &model = get<ane::Model>(*object);
		const size_t inputs = model.inputs().size();
		const ane::ModelTensor &tensor =
			index < inputs ? model.inputs()[index] : model.outputs().at(index - inputs);
		*facts = { tensor.name.c_str(), tensor.dims.data(), tensor.dims.size(),
			   static_cast<uint64_t>(tensor.type) };
	});
}

int anepy_model_layer(Object *model, size_t index, LayerFacts *facts)
{
	return guarded([&] {
		const ane::ModelLayer &layer = get<ane::Model>(*model).layers().at(index);
		*facts = { layer.kind.c_str(), layer.result.c_str(), layer.dims.data(),
			   layer.dims.size(),  layer.nodes.size(),   layer.forms.size(),
			   factsOf(layer.work) };
	});
}

/// Python numbers a layer's nodes and then its forms.
int anepy_model_layer_part(Object *model, size_t index, size_t part, PartFacts *facts)
{
	return guarded([&] {
		const ane::ModelLayer &layer = get<ane::Model>(*model).layers().at(index);

		if (part < layer.nodes.size()) {
			*facts = { layer.nodes[part].c_str(), 0, 0 };
			return;
		}
		const ane::FormUse &form = layer.forms.at(part - layer.nodes.size());
		*facts = { form.name.c_str(), static_cast<uint64_t>(form.evidence), form.tasks };
	});
}

int anepy_arrays_create(Object **result)
{
	return create(result, [] { return Arrays(); });
}

int anepy_arrays_add(Object *arrays, size_t type, const std::byte *values, size_t size)
{
	return guarded([&] {
		get<Arrays>(*arrays).push_back(
			{ static_cast<ane::DataType>(type), {}, { values, values + size } });
	});
}

int anepy_model_trace(Object *model, Object *inputs, Callback visit)
{
	return guarded([&] {
		trace(get<ane::Model>(*model), get<Arrays>(*inputs),
		      [&](size_t, std::span<const ane::Half> values) { invoke(visit, 0, values); });
	});
}

int anepy_model_load(Object *device, Object *model, Object **result)
{
	return create(result,
		      [&] { return get<ane::Device>(*device).load(get<ane::Model>(*model)); });
}

int anepy_port_write(Object *network, size_t index, size_t type, const std::byte *values,
		     size_t size)
{
	return guarded([&] {
		portOf(network, index).write(static_cast<ane::DataType>(type), { values, size });
	});
}

int anepy_port_read(Object *network, size_t index, size_t type, std::byte *values, size_t size)
{
	return guarded([&] {
		portOf(network, index).read(static_cast<ane::DataType>(type), { values, size });
	});
}

int anepy_port_share(Object *network, size_t index, Object *other, size_t otherIndex)
{
	return guarded([&] { portOf(network, index).bind(portOf(other, otherIndex)); });
}

} // extern "C"
