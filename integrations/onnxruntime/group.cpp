// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "group.h"

#include "values.h"

#include <ane/loaded_model.h>
#include <ane/text.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include <fmt/format.h>

namespace ane::ort
{

/// The group at one set of sizes.
struct Group::Variant {
	/// The inputs that it is for. Only the settled ones have bytes.
	std::vector<Constant> key;

	/// Guards the rest.
	std::mutex lock;
	std::optional<LoadedModel> model;
	/// For each of the model's inputs, the piece's.
	std::vector<size_t> sources;
	uint64_t multiplyAdds = 0;
	/// Why it can't be compiled, or empty.
	std::string refusal;
};

namespace
{

/// Thrown for a call to which the engine would give a wrong answer, or none.
struct Unfit {
	std::string reason;
};

Unfit unfit(const LoadedTensor &tensor, std::string_view what)
{
	return { fmt::format("'{}' {}", printable(tensor.name()), what) };
}

void feed(LoadedTensor &tensor, Constant input, Role role)
{
	if (role == Role::Mask) {
		std::optional<std::vector<float>> tame = tameMask(input);

		if (!tame)
			throw unfit(tensor, "masks a whole row of scores");
		input = Constant::of(DataType::Float32, input.dims, std::move(*tame));
	} else if (scaleOf(input.type, input.bytes) == Scale::Tiny) {
		throw unfit(tensor, "is too small for float16");
	} else if (role == Role::Scores && blursScores(input)) {
		throw unfit(tensor, "has scores too large for float16 to tell apart");
	}

	try {
		tensor.write(input.type, input.bytes);
	} catch (const Error &error) {
		if (error.code() != EINVAL)
			throw;
		throw Unfit{ error.what() };
	}
	if (!tensor.finite())
		throw unfit(tensor, "holds an infinity");
}

std::optional<size_t> indexOf(const std::vector<std::string> &names, const std::string &name)
{
	const auto found = std::ranges::find(names, name);

	return found == names.end() ? std::nullopt : std::optional<size_t>(found - names.begin());
}

size_t requireIndex(const std::vector<std::string> &names, const std::string &name)
{
	if (const std::optional<size_t> index = indexOf(names, name))
		return *index;
	throw Error(EINVAL, fmt::format("a group lacks its input '{}'", printable(name)));
}

bool matches(const Constant &key, const Constant &input)
{
	return key.type == input.type && key.dims == input.dims &&
	       (key.bytes.empty() ||
		!std::memcmp(key.bytes.data(), input.bytes.data(), key.bytes.size()));
}

} // namespace

Group::Group(const Session &session, Claim claim, const OrtNode *fused)
	: session_(session), piece_(std::move(claim.piece)), roles_(rolesOf(piece_.graph))
{
	const std::vector<std::string> inputs = inputsOf(fused);
	const std::vector<std::string> outputs = outputsOf(fused);

	if (claim.inputs.size() != piece_.graph.inputs.size() ||
	    claim.outputs.size() != piece_.graph.outputs.size())
		throw Error(EINVAL, "a node's inputs and outputs are not those of its group");
	for (const std::string &name : claim.inputs)
		inputSlots_.push_back(requireIndex(inputs, name));
	for (const std::string &name : claim.outputs)
		outputSlots_.push_back(indexOf(outputs, name));
	if (claim.borrowsWeights)
		for (const auto &[name, constant] : piece_.graph.constants)
			weightSlots_[name] = requireIndex(inputs, name);

	const std::optional<Model> model = std::exchange(piece_.model, {});
	if (const auto declared = declaredInputs(piece_); declared && model)
		load(*variantFor(*declared), *model);
}

std::shared_ptr<Group::Variant> Group::variantFor(const std::vector<Constant> &inputs)
{
	const std::scoped_lock guard(variantsLock_);
	const auto found = std::ranges::find_if(variants_, [&](const auto &variant) {
		return std::ranges::equal(variant->key, inputs, matches);
	});

	if (found != variants_.end()) {
		variants_.splice(variants_.begin(), variants_, found);
		return variants_.front();
	}

	const auto variant = std::make_shared<Variant>();
	for (size_t i = 0; i < inputs.size(); i++) {
		const bool settled = piece_.settled.contains(piece_.graph.inputs[i].name);
		const auto bytes = inputs[i].bytes.first(settled ? inputs[i].bytes.size() : 0);

		variant->key.push_back(Constant::of(inputs[i].type, inputs[i].dims,
						    std::vector(bytes.begin(), bytes.end())));
	}
	if (variants_.size() >= session_.settings.maxShapes)
		variants_.pop_back();
	return variants_.emplace_front(variant);
}

Piece Group::withWeights(OrtKernelContext *context) const
{
	Piece piece = piece_;

	for (const auto &[name, slot] : weightSlots_)
		piece.graph.constants[name] =
			view(get<const OrtValue *>(KernelContext_GetInput, context, slot));
	return piece;
}

void Group::load(Variant &variant, const Model &model)
{
	const std::vector<std::string> names = namesOf(piece_.graph.inputs);

	if (!std::ranges::equal(model.outputs(), piece_.graph.outputs, {}, &ModelTensor::name,
				&Graph::Value::name))
		throw Error(EINVAL, model.name() + ": its outputs are not those of its group");
	variant.sources.clear();
	for (const ModelTensor &input : model.inputs())
		variant.sources.push_back(requireIndex(names, input.name));
	variant.multiplyAdds = model.work().leastMultiplyAdds;

	try {
		variant.model = session_.device.load(model);
	} catch (const Error &error) {
		if (error.code() != ENOMEM && error.code() != ENOSPC)
			throw;
		// Each of the other sizes holds a copy of the weights.
		std::unique_lock guard(variantsLock_);
		variants_.remove_if([&](const auto &other) { return other.get() != &variant; });
		guard.unlock();
		variant.model = session_.device.load(model);
	}
}

void Group::prepare(Variant &variant, const std::vector<Constant> &inputs,
		    OrtKernelContext *context)
{
	const Graph graph = specialise(withWeights(context), inputs);
	std::optional<Model> model;

	try {
		model = session_.compile(graph, session_.cache.key(graph));
	} catch (const Error &error) {
		variant.refusal =
			fmt::format("it can't be compiled at these sizes: {}", error.what());
		return;
	}
	load(variant, *model);
}

void Group::runOnEngine(const std::vector<Constant> &inputs, OrtKernelContext *context)
{
	const std::shared_ptr<Variant> variant = variantFor(inputs);
	const std::scoped_lock guard(variant->lock);

	if (!variant->model && variant->refusal.empty())
		prepare(*variant, inputs, context);
	if (!variant->model)
		throw Unfit{ variant->refusal };

	LoadedModel &model = *variant->model;
	for (size_t i = 0; i < variant->sources.size(); i++)
		feed(model.input(i), inputs[variant->sources[i]], roles_[variant->sources[i]]);

	try {
		model.run();
		for (size_t i = 0; i < outputSlots_.size(); i++) {
			if (!outputSlots_[i])
				continue;

			const LoadedTensor &tensor = model.output(i);
			const std::span<std::byte> bytes =
				makeOutput(context, *outputSlots_[i], tensor.type(), tensor.dims());

			tensor.read(tensor.type(), bytes);
			// Zeros may be right. Only the CPU can tell.
			const Scale scale = scaleOf(tensor.type(), bytes);
			if (scale == Scale::Tiny ||
			    (scale == Scale::Zero && session_.settings.cpuAllowed))
				throw unfit(tensor, "is too small for float16");
		}
	} catch (const Error &error) {
		if (error.code() != EOVERFLOW)
			throw;
		throw Unfit{ error.what() };
	}
	count(Counter::EngineRuns);
	count(Counter::MultiplyAdds, variant->multiplyAdds);
}

void Group::runOnCpu(std::span<const OrtValue *const> inputs, OrtKernelContext *context,
		     const std::string &reason)
{
	if (!session_.settings.cpuAllowed)
		throw Error(ERANGE, reason + ". The CPU would take this call, but "
					     "session.disable_cpu_ep_fallback is set");

	std::unique_lock guard(rerunLock_);
	log(session_.logger, rerun_ ? ORT_LOGGING_LEVEL_INFO : ORT_LOGGING_LEVEL_WARNING,
	    "a group of nodes runs on the CPU for this call: " + reason);
	if (!rerun_)
		rerun_.emplace(withWeights(context).graph);
	guard.unlock();

	const std::vector<Rerun::Result> results = rerun_->run(inputs);
	for (size_t i = 0; i < results.size(); i++) {
		if (!outputSlots_[i])
			continue;

		const Constant result = view(results[i].get());
		std::copy_n(result.bytes.data(), result.bytes.size(),
			    makeOutput(context, *outputSlots_[i], result.type, result.dims).data());
	}
	count(Counter::CpuRuns);
}

void Group::compute(OrtKernelContext *context)
{
	std::vector<const OrtValue *> values;
	std::vector<Constant> inputs;

	for (const size_t slot : inputSlots_) {
		values.push_back(get<const OrtValue *>(KernelContext_GetInput, context, slot));
		inputs.push_back(view(values.back()));
	}
	try {
		runOnEngine(inputs, context);
	} catch (const Unfit &unfit) {
		runOnCpu(values, context, unfit.reason);
	}
}

} // namespace ane::ort
