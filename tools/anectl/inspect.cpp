// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "common.h"
#include "disassembly.h"
#include "model_report.h"

#include <ane/text.h>

#include <fmt/format.h>

namespace anectl
{
namespace
{

const char *formatName(const ane::Program &program)
{
	return program.format() == ane::Format::Hwx ? "hwx" : "anec";
}

std::vector<ane::Tile> scratchOf(const ane::Program &program)
{
	std::vector<ane::Tile> tiles = program.tiles();
	std::erase_if(tiles, [](const ane::Tile &tile) { return tile.role != ane::Role::Scratch; });
	return tiles;
}

Json toJson(const ane::Shape &shape)
{
	return Json::array({ shape.n, shape.c, shape.h, shape.w });
}

Json toJson(const std::vector<ane::Tile> &tiles)
{
	Json list = Json::array();

	for (const ane::Tile &tile : tiles) {
		const ane::Layout &layout = tile.layout;
		Json entry = Json::object({ { "tile", tile.index }, { "size", tile.size } });
		if (tile.role != ane::Role::Scratch)
			entry.set("name", tile.name)
				.set("shape", toJson(layout.shape))
				.set("strides",
				     Json::array({ layout.batchStride, layout.planeStride,
						   layout.rowStride, layout.columnStride() }))
				.set("type", toString(layout.element))
				.set("interleave", layout.interleave);
		list.push(std::move(entry));
	}
	return list;
}

Json toJson(const ane::TaskSummary &task)
{
	Json sources = Json::array();

	for (const std::string &source : task.sources)
		sources.push(source);
	return Json::object({
		{ "index", task.index },
		{ "offset", task.offset },
		{ "size", task.size },
		{ "unit", task.unit },
		{ "operation", task.operation },
		{ "input_shape", toJson(task.input) },
		{ "output_shape", toJson(task.output) },
		{ "sources", std::move(sources) },
		{ "destination", task.destination },
	});
}

std::string typeText(const ane::Layout &layout)
{
	return toString(layout.element) +
	       (layout.interleave > 1 ? fmt::format(", interleaved by {}", layout.interleave) : "");
}

void printTensors(const ane::Program &program)
{
	std::vector<std::vector<std::string>> rows = {
		{ "Tensor", "Tile", "Type", "Shape", "Strides", "Buffer", "Name" },
	};
	auto add = [&rows](const char *role, const std::vector<ane::Tile> &tiles) {
		for (size_t i = 0; i < tiles.size(); i++) {
			const ane::Layout &layout = tiles[i].layout;
			rows.push_back(
				{ fmt::format("{} {}", role, i), std::to_string(tiles[i].index),
				  typeText(layout), toString(layout.shape),
				  fmt::format("{},{},{},{}", layout.batchStride, layout.planeStride,
					      layout.rowStride, layout.columnStride()),
				  sizeText(tiles[i].size), ane::printable(tiles[i].name) });
		}
	};

	add("input", program.inputs());
	add("output", program.outputs());
	for (const ane::Tile &tile : scratchOf(program))
		rows.push_back(
			{ "scratch", std::to_string(tile.index), "", "", "", sizeText(tile.size) });
	printTable(rows);
}

void printTasks(const ane::Program &program)
{
	std::vector<std::vector<std::string>> rows = {
		{ "Task", "Offset", "Unit", "Input", "Output", "From", "To", "Operation" },
	};

	for (const ane::TaskSummary &task : summarizeTasks(program)) {
		std::string sources;
		for (const std::string &source : task.sources)
			sources += (sources.empty() ? "" : "; ") + source;
		rows.push_back({ std::to_string(task.index), fmt::format("{:#x}", task.offset),
				 task.unit, toString(task.input), toString(task.output), sources,
				 task.destination, task.operation });
	}
	printTable(rows);
}

class Inspect final : public Command
{
public:
	void declare(Options &options) override
	{
		program_.declareAny(options);
		options.flag("-d,--disassemble", disassemble_,
			     "Also show every register of every task");
		options.json(json_);
	}

	ExitStatus run() override
	{
		const auto show = [this](const auto &compiled) {
			if (json_)
				report(compiled).print();
			else
				printReport(compiled);
		};

		std::visit(show, program_.readAny());
		return Success;
	}

private:
	Json report(const ane::Model &model) const
	{
		Json programs = Json::array();

		for (const ane::Program &program : model.programs())
			programs.push(report(program));
		return std::move(anectl::toJson(model, program_.path())
					 .set("programs", std::move(programs)));
	}

	void printReport(const ane::Model &model) const
	{
		anectl::printReport(model);
		std::fflush(stdout);
		for (const ane::Program &program : model.programs()) {
			if (disassemble_) {
				fmt::print("\n");
				printReport(program);
			} else {
				warnOfOverreach(program);
				for (const ane::BrokenRule &broken : findBrokenRules(program))
					warn(program.name() + ": " + broken.message);
			}
		}
	}

	Json report(const ane::Program &program) const
	{
		const ane::Chain chain(program);
		Json tasks = Json::array();
		Json warnings = Json::array();

		for (const ane::TaskSummary &summary : summarizeTasks(program)) {
			Json task = toJson(summary);
			if (disassemble_)
				task.set("disassembly",
					 anectl::toJson(disassemble(chain.generation(),
								    chain.words(summary.index))));
			tasks.push(std::move(task));
		}
		for (const ane::Overreach &overreach : checkExtents(program))
			warnings.push(Json::object({
				{ "task", overreach.task },
				{ "tile", overreach.tile },
				{ "reach", overreach.reach },
				{ "size", overreach.size },
				{ "message", overreach.message },
			}));
		for (const ane::BrokenRule &broken : findBrokenRules(program))
			warnings.push(Json::object({
				{ "task", broken.task },
				{ "rule", broken.rule },
				{ "message", broken.message },
			}));

		Json result = Json::object({
			{ "path", program_.path() },
			{ "format", formatName(program) },
			{ "generation", generationKey(program.generation()) },
			{ "compiler",
			  program.compiler().empty() ? Json() : Json(program.compiler()) },
			{ "tasks_size", program.tasksSize() },
			{ "constants_size", program.constantsSize() },
			{ "inputs", toJson(program.inputs()) },
			{ "outputs", toJson(program.outputs()) },
			{ "scratch", toJson(scratchOf(program)) },
		});
		result.set("tasks", std::move(tasks)).set("warnings", std::move(warnings));
		return result;
	}

	void printReport(const ane::Program &program) const
	{
		const std::string &compiler = program.compiler();

		fmt::print("{}\n", program.name());
		printTable(
			{
				{ "Format", fmt::format(".{} for {}", formatName(program),
							toString(program.generation())) },
				{ "Compiler",
				  compiler.empty() ? "not recorded" : ane::printable(compiler) },
				{ "Tasks", fmt::format("{} in {}", program.taskCount(),
						       sizeText(program.tasksSize())) },
				{ "Constants", sizeText(program.constantsSize()) },
			},
			"  ");
		fmt::print("\n");
		printTensors(program);
		fmt::print("\n");
		printTasks(program);

		if (disassemble_) {
			const ane::Chain chain(program);
			for (uint32_t i = 0; i < chain.taskCount(); i++) {
				fmt::print("\nTask {} at {:#x}\n", i, chain.offset(i));
				print(disassemble(chain.generation(), chain.words(i)));
			}
		}

		std::fflush(stdout);
		for (const ane::Overreach &overreach : checkExtents(program))
			warn(overreach.message);
		for (const ane::BrokenRule &broken : findBrokenRules(program))
			warn(broken.message);
	}

	ProgramChoice program_;
	bool disassemble_ = false;
	bool json_ = false;
};

} // namespace

std::unique_ptr<Command> makeInspect()
{
	return std::make_unique<Inspect>();
}

} // namespace anectl
