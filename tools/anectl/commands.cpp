// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The table of commands, in the order of the help.
#include "command.h"

#include <array>

namespace anectl
{

std::unique_ptr<Command> makeBench();
std::unique_ptr<Command> makeBringUp();
std::unique_ptr<Command> makeCompile();
std::unique_ptr<Command> makeConvert();
std::unique_ptr<Command> makeDisable();
std::unique_ptr<Command> makeDoctor();
std::unique_ptr<Command> makeDtMerge();
std::unique_ptr<Command> makeDump();
std::unique_ptr<Command> makeEnable();
std::unique_ptr<Command> makeFirmware();
std::unique_ptr<Command> makeInfo();
std::unique_ptr<Command> makeInspect();
std::unique_ptr<Command> makeRun();
std::unique_ptr<Command> makeSmoke();
std::unique_ptr<Command> makeVerify();

std::span<const CommandEntry> commands()
{
	static constexpr auto table = std::to_array<CommandEntry>({
		{ "compile", "Compile an ONNX model", makeCompile },
		{ "run", "Run a model or a program on .npy files", makeRun },
		{ "smoke", "Run built-in programs and check their answers", makeSmoke },
		{ "bench", "Measure the latency of a model or a program", makeBench },
		{ "info", "Show the engine's chip, limits and state", makeInfo },
		{ "inspect", "Show a model's layers, or a program's tasks", makeInspect },
		{ "verify", "Find the first layer where the engine and the simulator differ",
		  makeVerify },
		{ "convert", "Write a program as an .anec file for old tools", makeConvert },
		{ "dump", "Explain the dump that a failed job left", makeDump },
		{ "bringup", "Try the engine on this Mac step by step, and write a report",
		  makeBringUp },
		{ "enable", "Turn the engine on, now or at each boot", makeEnable },
		{ "disable", "Unload the driver, and leave it off at boot", makeDisable },
		{ "doctor", "Find why the engine does not work", makeDoctor },
		{ "firmware", "Install the firmware that the M2 family needs", makeFirmware },
		{ "dt", "Work on device-tree files", nullptr },
		{ "dt merge", "Add the engine to a board's device tree", makeDtMerge },
	});
	return table;
}

} // namespace anectl
