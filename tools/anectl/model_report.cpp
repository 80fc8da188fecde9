// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "model_report.h"

#include "common.h"

#include <ane/text.h>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace anectl
{
namespace
{

constexpr std::array evidences{ ane::Evidence::Silicon, ane::Evidence::Apple,
				ane::Evidence::Inferred };

uint64_t tasksWith(const ane::Work &work, ane::Evidence evidence)
{
	return work.tasksByEvidence.at(static_cast<size_t>(evidence));
}

/// A layer is as doubtful as its most doubtful task.
ane::Evidence weakestOf(const ane::Work &work)
{
	ane::Evidence weakest = evidences.front();

	for (const ane::Evidence evidence : evidences)
		if (tasksWith(work, evidence) != 0)
			weakest = evidence;
	return weakest;
}

uint64_t constantsSize(const ane::Model &model)
{
	uint64_t size = 0;

	for (const ane::Program &program : model.programs())
		size += program.constantsSize();
	return size;
}

template <typename Items>
Json listOf(const Items &items)
{
	Json list = Json::array();

	for (const auto &item : items)
		list.push(item);
	return list;
}

Json toJson(const std::vector<ane::ModelTensor> &tensors)
{
	Json list = Json::array();

	for (const ane::ModelTensor &tensor : tensors)
		list.push(Json::object({ { "name", tensor.name },
					 { "type", toString(tensor.type) },
					 { "shape", listOf(tensor.dims) } }));
	return list;
}

Json toJson(const ane::Work &work)
{
	Json byEvidence = Json::object();

	for (const ane::Evidence evidence : evidences)
		byEvidence.set(toString(evidence), tasksWith(work, evidence));
	return Json::object({
		{ "tasks", work.tasks },
		{ "waits", work.waits },
		{ "multiply_adds", work.multiplyAdds },
		{ "padded_multiply_adds", work.paddedMultiplyAdds },
		{ "least_multiply_adds", work.leastMultiplyAdds },
		{ "bytes", work.bytes },
		{ "least_bytes", work.leastBytes },
		{ "values", work.values },
		{ "tasks_by_evidence", byEvidence },
	});
}

Json toJson(const ane::Estimate &estimate)
{
	return Json::object(
		{ { "fast", estimate.fast.count() }, { "slow", estimate.slow.count() } });
}

/// Such as "1.82 G".
std::string countText(uint64_t count)
{
	auto value = static_cast<double>(count);

	for (const char *unit : { "", " k", " M", " G" }) {
		if (value < 999.5)
			return fmt::format("{:.3g}{}", value, unit);
		value /= 1000;
	}
	return fmt::format("{:.3g} T", value);
}

std::string ratioText(uint64_t actual, uint64_t least, const char *what)
{
	if (least == 0)
		return "";
	return fmt::format(", {:.2f} times {}",
			   static_cast<double>(actual) / static_cast<double>(least), what);
}

std::string estimateText(const ane::Work &work)
{
	const ane::Estimate time = estimate(work);

	return timeText(time.fast) + " to " + timeText(time.slow);
}

std::string evidenceText(const ane::Work &work)
{
	std::string text;

	for (const ane::Evidence evidence : evidences)
		text += fmt::format("{}{} {}", text.empty() ? "" : ", ", tasksWith(work, evidence),
				    toString(evidence));
	return text;
}

void printTotals(const ane::Model &model)
{
	const ane::Work work = model.work();

	printTable(
		{
			{ "Format", ".anem for " + toString(model.generation()) },
			{ "Compiler", ane::printable(model.compiler()) },
			{ "Tasks", fmt::format("{} in {} of {}", work.tasks,
					       counted(model.jobCount(), "job"),
					       counted(model.programs().size(), "program")) },
			{ "Evidence", evidenceText(work) },
			{ "Multiply-adds",
			  countText(work.multiplyAdds) + ratioText(work.multiplyAdds,
								   work.leastMultiplyAdds,
								   "the source's") },
			{ "Traffic", sizeText(work.bytes) + ratioText(work.bytes, work.leastBytes,
								      "that of each layer once") },
			{ "Constants", sizeText(constantsSize(model)) },
			{ "Scratch", sizeText(model.scratchSize()) },
			{ "Estimate", estimateText(work) + ", by a cost model and not measured" },
		},
		"  ");
}

void printTensors(const ane::Model &model)
{
	std::vector<std::vector<std::string>> rows = { { "Tensor", "Type", "Shape", "Name" } };
	const auto add = [&rows](const char *role, const std::vector<ane::ModelTensor> &tensors) {
		for (size_t i = 0; i < tensors.size(); i++)
			rows.push_back({ fmt::format("{} {}", role, i), toString(tensors[i].type),
					 ane::toString(tensors[i].dims),
					 ane::printable(tensors[i].name) });
	};

	add("input", model.inputs());
	add("output", model.outputs());
	printTable(rows);
}

void printLayers(const ane::Model &model)
{
	std::vector<std::vector<std::string>> rows = {
		{ "Layer", "Kind", "Result", "Tasks", "Traffic", "Estimate", "Evidence", "Nodes" },
	};

	for (const ane::ModelLayer &layer : model.layers())
		rows.push_back({ std::to_string(rows.size() - 1), ane::printable(layer.kind),
				 ane::toString(layer.dims), std::to_string(layer.work.tasks),
				 sizeText(layer.work.bytes), estimateText(layer.work),
				 toString(weakestOf(layer.work)),
				 ane::printable(fmt::to_string(fmt::join(layer.nodes, ", "))) });
	printTable(rows);
}

} // namespace

Json toJson(const ane::ModelLayer &layer, size_t index)
{
	Json forms = Json::array();

	for (const ane::FormUse &form : layer.forms)
		forms.push(Json::object({ { "name", form.name },
					  { "evidence", toString(form.evidence) },
					  { "tasks", form.tasks } }));
	return Json::object({
		{ "index", index },
		{ "kind", layer.kind },
		{ "nodes", listOf(layer.nodes) },
		{ "result", layer.result.empty() ? Json() : Json(layer.result) },
		{ "shape", listOf(layer.dims) },
		{ "evidence", toString(weakestOf(layer.work)) },
		{ "forms", forms },
		{ "work", toJson(layer.work) },
		{ "estimate_ns", toJson(estimate(layer.work)) },
	});
}

Json toJson(const ane::Model &model, const std::string &path)
{
	Json layers = Json::array();

	for (size_t i = 0; i < model.layers().size(); i++)
		layers.push(toJson(model.layers()[i], i));

	Json report = Json::object({
		{ "path", path },
		{ "format", "anem" },
		{ "generation", generationKey(model.generation()) },
		{ "compiler", model.compiler() },
		{ "inputs", toJson(model.inputs()) },
		{ "outputs", toJson(model.outputs()) },
		{ "jobs", model.jobCount() },
		{ "constants_size", constantsSize(model) },
		{ "scratch_size", model.scratchSize() },
		{ "work", toJson(model.work()) },
		{ "estimate_ns", toJson(estimate(model.work())) },
	});
	report.set("layers", std::move(layers));
	return report;
}

void printReport(const ane::Model &model)
{
	fmt::print("{}\n", model.name());
	printTotals(model);
	fmt::print("\n");
	printTensors(model);
	fmt::print("\n");
	printLayers(model);
}

std::string formsText(const ane::ModelLayer &layer)
{
	std::string text;

	for (const ane::FormUse &form : layer.forms)
		text += fmt::format("{}{} ({}, {})", text.empty() ? "" : "; ",
				    ane::printable(form.name), counted(form.tasks, "task"),
				    toString(form.evidence));
	return text;
}

} // namespace anectl
