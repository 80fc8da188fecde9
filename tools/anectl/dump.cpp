// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "common.h"
#include "coredump.h"
#include "disassembly.h"

#include <ane/text.h>

#include <fmt/format.h>

namespace anectl
{
namespace
{

/// The tile that starts nearest below an address. Tasks only add to a tile's base.
struct Place {
	Coredump::Tile tile;
	uint64_t offset;

	bool inside() const { return offset < tile.size; }
};

std::optional<Place> faultPlace(const Coredump &dump)
{
	const std::optional<uint64_t> address = dump.number("address");
	std::optional<Place> best;

	if (!address || dump.text("cause") != "fault")
		return {};
	for (const Coredump::Tile &tile : dump.tiles())
		if (tile.address <= *address && (!best || tile.address > best->tile.address))
			best = { tile, *address - tile.address };
	return best;
}

std::string tileName(unsigned index)
{
	if (index <= 1)
		return index == 0 ? "tile 0 (the tasks)" : "tile 1 (the constants)";
	return fmt::format("tile {}", index);
}

std::string explainFault(const Coredump &dump)
{
	const std::optional<uint64_t> address = dump.number("address");
	const std::optional<Place> place = faultPlace(dump);
	const std::string access = dump.text("fault-access").value_or("reach");

	if (!address)
		return "The job touched memory that it may not.";
	const std::string start =
		fmt::format("The job tried to {} address {:#x}", access, *address);
	if (!place)
		return start + ", which lies below all of its buffers.";
	if (place->inside())
		return fmt::format("{}, at offset {:#x} of {}, which {}.", start, place->offset,
				   tileName(place->tile.index),
				   access == "write" ? "may be read-only"
						     : "should have been mapped");
	return fmt::format("{}, {} bytes past the end of {}.", start,
			   place->offset - place->tile.size, tileName(place->tile.index));
}

std::string explain(const Coredump &dump)
{
	const std::string cause = dump.text("cause").value();
	const std::optional<uint64_t> deadline = dump.number("timeout-ms");

	if (cause == "fault")
		return explainFault(dump);
	if (cause == "timeout")
		return deadline ? fmt::format("The job did not end within {} ms.", *deadline)
				: "The job missed its deadline.";
	if (cause == "firmware")
		return "The engine's firmware failed.";
	return fmt::format("The job failed, for a cause that this anectl does not know: {}.",
			   cause);
}

std::string advise(const Coredump &dump)
{
	const std::string cause = dump.text("cause").value();
	std::string advice =
		"Send this report to the project, with that of 'anectl doctor --json'.";

	if (cause == "fault")
		advice = "'anectl inspect PROGRAM' warns of tasks that reach past their buffers.";
	if (cause == "timeout")
		advice = "If the program is only slow, raise its deadline (anectl run --timeout). "
			 "If not, "
			 "'anectl run --sim' may name the register at fault.";
	if (dump.text("late-answer") == "awaited")
		advice += " The engine comes back if the firmware answers, however late: 'anectl "
			  "info' says whether it has.";
	else if (dump.text("recovery") == "wedged")
		advice += " The engine could not be restarted: 'anectl doctor' says what to do.";
	return advice;
}

/// The first M1 drivers gave the first task not known to have finished, as if it had failed.
bool taskIsCertain(const Coredump &dump)
{
	const std::optional<uint64_t> task = dump.number("task");

	return task && (dump.text("tasks-finished") || dump.number("tasks") == *task + 1);
}

std::string explainTask(const Coredump &dump)
{
	const std::string tasks = ane::printable(dump.text("tasks").value_or("?"));
	const uint64_t finished = dump.number("tasks-finished").value_or(0);

	if (const std::optional<uint64_t> task = dump.number("task"))
		return fmt::format("{} of {}, counting from 0, at {}{}", *task, tasks,
				   ane::printable(dump.text("task-address").value_or("?")),
				   taskIsCertain(dump)
					   ? ""
					   : "; or a later one, as this older driver can't tell");
	if (finished)
		return fmt::format("can't tell which of {}; at least {} had finished", tasks,
				   finished);
	return fmt::format("can't tell which of {}", tasks);
}

bool isRegister(const Coredump::Line &line)
{
	return line.key.starts_with("reg-");
}

Json report(const Coredump &dump)
{
	const std::optional<Place> place = faultPlace(dump);
	const std::vector<uint32_t> words = dump.taskWords();
	Json tiles = Json::array();
	Json registers = Json::object();

	for (const Coredump::Tile &tile : dump.tiles())
		tiles.push(Json::object({
			{ "tile", tile.index },
			{ "address", tile.address },
			{ "size", tile.size },
		}));
	for (const Coredump::Line &line : dump.lines())
		if (isRegister(line))
			registers.set(line.key.substr(4), dump.number(line.key));

	return Json::object({
		{ "cause", dump.text("cause") },
		{ "explanation", explain(dump) },
		{ "advice", advise(dump) },
		{ "chip", dump.text("chip") },
		{ "recovery", dump.text("recovery") },
		{ "process", dump.text("process") },
		{ "pid", dump.number("pid") },
		{ "job", dump.number("job") },
		{ "timeout_ms", dump.number("timeout-ms") },
		{ "elapsed_us", dump.number("elapsed-us") },
		{ "tasks", dump.number("tasks") },
		{ "task", dump.number("task") },
		{ "task_is_certain", taskIsCertain(dump) },
		{ "tasks_finished", dump.number("tasks-finished") },
		{ "task_address", dump.number("task-address") },
		{ "address", dump.number("address") },
		{ "fault_dart", dump.text("fault-dart") },
		{ "fault_status", dump.number("fault-status") },
		{ "fault_access", dump.text("fault-access") },
		{ "fault_tile", place ? Json(place->tile.index) : Json() },
		{ "fault_offset", place ? Json(place->offset) : Json() },
		{ "detail", dump.text("detail") },
		{ "tiles", tiles },
		{ "registers", registers },
		{ "disassembly",
		  words.empty() ? Json() : toJson(disassemble(ane::Generation::H13, words)) },
	});
}

std::vector<std::vector<std::string>> facts(const Coredump &dump)
{
	std::vector<std::vector<std::string>> rows;
	auto text = [&dump](const char *key) {
		return ane::printable(dump.text(key).value_or("?"));
	};
	auto add = [&](const char *key, const std::string &label, const std::string &value) {
		if (dump.text(key))
			rows.push_back({ label, value });
	};

	add("chip", "Chip", text("chip"));
	add("process", "Process", fmt::format("{} (pid {})", text("process"), text("pid")));
	add("job", "Job", fmt::format("{}, given up after {} us", text("job"), text("elapsed-us")));
	add("tasks", "Task", explainTask(dump));
	add("fault-dart", "IOMMU",
	    fmt::format("DART {}, status {}", text("fault-dart"), text("fault-status")));
	add("detail", "Detail", text("detail"));
	add("recovery", "Engine", text("recovery"));
	for (const Coredump::Tile &tile : dump.tiles())
		rows.push_back({ fmt::format("Tile {}", tile.index),
				 fmt::format("{:#x} to {:#x} ({})", tile.address,
					     tile.address + tile.size, sizeText(tile.size)) });
	for (const Coredump::Line &line : dump.lines())
		if (isRegister(line))
			rows.push_back(
				{ ane::printable(line.key.substr(4)), ane::printable(line.value) });
	return rows;
}

class Dump final : public Command
{
public:
	void declare(Options &options) override
	{
		options.optionalArgument(
			"FILE", path_,
			"A saved dump, or - (default: the kernel's newest, as root)");
		options.flag("-d,--disassemble", disassemble_,
			     "Also show the registers of the task that was under way");
		options.json(json_);
		options.footer(
			"The kernel keeps a dump for five minutes after a job hangs or faults. To "
			"save it:\n\n  sudo cat /sys/class/devcoredump/devcd*/data > ane.dump");
	}

	ExitStatus run() override
	{
		const Coredump dump = Coredump::read(path_.empty() ? Coredump::newest() : path_);

		if (json_) {
			report(dump).print();
			return Success;
		}

		const auto rows = facts(dump);
		const std::vector<uint32_t> words = dump.taskWords();
		fmt::print("{}\n\n", ane::printable(explain(dump)));
		printTable(rows, "  ");
		if (disassemble_ && words.empty()) {
			fmt::print("\nThe dump does not hold the task. Use 'anectl inspect -d "
				   "PROGRAM'.\n");
		} else if (disassemble_) {
			fmt::print("\nThe task\n");
			print(disassemble(ane::Generation::H13, words));
		}
		fmt::print("\n{}\n", advise(dump));
		return Success;
	}

private:
	std::string path_;
	bool disassemble_ = false;
	bool json_ = false;
};

} // namespace

std::unique_ptr<Command> makeDump()
{
	return std::make_unique<Dump>();
}

} // namespace anectl
