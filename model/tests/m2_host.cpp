// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "m2_host.h"

#include <algorithm>
#include <fstream>

namespace ane::test
{

namespace
{

constexpr uint64_t slotSize = 64;

/// Offset, mask, and the values for T6021, T6020 and T8112.
constexpr std::array<std::array<uint64_t, 5>, 24> tunables = { {
	{ 0x150010, 0x3f, 0x10, 0x10, 0 },
	{ 0x051c08, 1 << 28, 1 << 28, 1 << 28, 1 << 28 },
	{ 0x051c18, 1ULL << 52, 1ULL << 52, 1ULL << 52, 1ULL << 52 },
	{ 0x140020, 0xf00000, 0x700000, 0x700000, 0x4000000000780000 },
	{ 0x140120, 0x2eff, 0x2b1, 0x2b1, 0x2b1 },
	{ 0x140130, 0x3fff, 0x18, 0x18, 0x18 },
	{ 0x140138, 0x7fff, 0x64, 0x64, 0x64 },
	{ 0x140140, 0x3fff, 0x2f, 0x18, 0x18 },
	{ 0x140148, 0x7fff, 0xc8, 0x64, 0x64 },
	{ 0x140150, 0x3fff, 0x4f, 0x20, 0x20 },
	{ 0x140158, 0x7fff, 0x14e, 0x86, 0x86 },
	{ 0x140160, 0x3fff, 0x4f, 0x4f, 0x28 },
	{ 0x140168, 0x7fff, 0x14e, 0x14e, 0xa7 },
	{ 0x140170, 0x3fff, 0x18, 0x8, 0x10 },
	{ 0x140178, 0x7fff, 0x64, 0x22, 0x43 },
	{ 0x140180, 0x3fff, 0x28, 0x8, 0x10 },
	{ 0x140188, 0x7fff, 0xa7, 0x22, 0x43 },
	{ 0x140190, 0x3fff, 0x28, 0x18, 0x18 },
	{ 0x140198, 0x7fff, 0xa7, 0x64, 0x64 },
	{ 0x1401a0, 0x3fff, 0x4f, 0x18, 0x28 },
	{ 0x1401a8, 0x7fff, 0x14e, 0x64, 0xa7 },
	{ 0x145010, 0x8000c, 0xc, 0xc, 0x8000c },
	{ 0x14a008, 0xff0ffff, 0x2520, 0x2520, 0x2520 },
	{ 0x14a010, 0xff0ffff, 0x2002520, 0x1002520, 0x3002520 },
} };

/// Tiles serve as buffer ids, moved clear of 2 and 3.
uint32_t idOf(const Tile &tile)
{
	return tile.index + 0x10;
}

} // namespace

void M2Host::powerOn()
{
	setPower(domains()[0], true);
	if (soc() == "t8112")
		write(gate, 0);
	raise();
	attachAll();
}

void M2Host::stage()
{
	const bool bia = soc() == "t8112";
	const uint64_t textSize = bia ? 0xb4000 : 0xc4000;
	const uint64_t powerPage = bia ? 0x23b70c000 : 0x28e084000;
	std::ifstream file(
		std::string(FIRMWARE_FOLDER) +
		(bia ? "/h14_ane_fw_bia_j4xx.macho" : "/t602x_ane0_fw_selene_rc4x.macho"));

	image = space().allocate(0x700000);
	file.seekg(0x4000).read(reinterpret_cast<char *>(ram(image.physical, image.size).data()),
				static_cast<std::streamsize>(textSize + 0x3e8000));

	const uint64_t vector = engine(rvbar);
	entry = image;
	if (vector & 1)
		entry.iova = vector & 0xff7efffffffff800;
	else
		setEngine(rvbar, 0x0081000000000001 | entry.iova);

	patch(textSize);
	space().map(entry);
	space().map({ powerPage, powerPage, page });
}

void M2Host::patch(uint64_t textSize)
{
	const bool bia = soc() == "t8112";
	const uint64_t records = bia ? 0xba7f3 : 0xca9b3;
	uint64_t block = bia ? 0xccbb8 : 0xdcd78;
	uint32_t revision = soc() == "t6020" ? 0x01 : 0x11;
	size_t column = soc() == "t6020" ? 3 : 2;

	if (bia) {
		const uint64_t w0 = read(0x23d2c8060);
		revision = (w0 >> 27 & 7) | (w0 >> 30) << 4 | (read(0x23d2c8064) & 1) << 6;
		column = 4;
	}

	poke<uint64_t>(image, 0x423c, entry.iova + textSize);
	poke<uint64_t>(image, (bia ? 0xba688 : 0xca848) + 8, 0x1122334455660088);
	poke<uint32_t>(image, records + 8, std::stoi(soc().substr(1), nullptr, 16));
	poke<uint32_t>(image, records + 20, revision);
	poke<uint64_t>(image, records + 32, aperture() + 0x1000000);
	poke<uint64_t>(image, records + 48, aperture() + 0x1400000);

	poke<uint8_t>(image, block + 3, bia ? 23 : 24);
	poke<uint32_t>(image, block + 4, revision >= 0x10 ? 0x10 : 0);
	for (const auto &row : std::span(tunables).subspan(bia)) {
		poke<uint32_t>(image, block + 8, static_cast<uint32_t>(row[0]));
		poke<uint64_t>(image, block + 12,
			       bia && row[0] == 0x140020 ? 0x4000000000f80000 : row[1]);
		poke<uint64_t>(image, block + 20, row[column]);
		block += 20;
	}
}

bool M2Host::awaitReady()
{
	for (int i = 0; i < 1000 && engine(scratch(7)) != readyWord; i++)
		wait(ms);
	return engine(scratch(7)) == readyWord;
}

bool M2Host::release()
{
	setEngine(0x000, 0x10);
	setEngine(0x400, 0x40010001);
	setEngine(scratch(6), 1);
	setEngine(scratch(7), 0);
	setEngine(cpuControl, 0);
	setEngine(cpuControl, 0x10);
	return awaitReady();
}

void M2Host::describeMemory()
{
	const uint64_t ipcSize = engine(scratch(1)) + 1;
	const uint64_t heapSize = engine(scratch(3));
	const Buffer heap = heapSize ? space().allocate(std::max(heapSize, page)) : Buffer();

	pool = space().allocate(0x40000);
	ipc = space().allocate(ipcSize);
	commands = space().allocate(page);
	ioCursor = memoryCursor_ = eventCursor_ = 0;
	granted.clear();

	Message init(0x174);
	init.u64(0x00, image.iova).u64(0x08, ipc.iova).u64(0x10, 0x500000).u64(0x18, 0xfb00000);
	init.u64(0x20, heap.iova).u64(0x28, heap.size).u64(0x50, ipcSize);
	init.u64(0x58, pool.iova).u64(0x60, 0x40000).u32(0x68, 0x40).u32(0xf0, 1).u32(0x12c, 4);
	std::ranges::copy(init.bytes(), ram(pool.physical, page).begin());
}

bool M2Host::wake()
{
	setEngine(scratch(0), pool.iova);
	setEngine(scratch(1), 0);
	setEngine(scratch(7), 0xf7fbdff9);
	return awaitReady();
}

void M2Host::emptyRings()
{
	for (uint64_t row = 0; row < 0x800; row += 0x100) {
		if (peek<uint32_t>(ipc, row + 0x40) != 0)
			continue;
		for (uint64_t slot = 0; slot < peek<uint64_t>(ipc, row + 0x48); slot++)
			poke<uint64_t>(ipc,
				       peek<uint64_t>(ipc, row + 0x50) - ipc.iova + slot * slotSize,
				       1);
	}
}

bool M2Host::configure()
{
	setEngine(scratch(3), readyWord);
	return send(Message::command(0x003, 0x10)) == 0 &&
	       peek<uint32_t>(commands, 8) == 24'000'000;
}

bool M2Host::boot()
{
	powerOn();
	stage();
	if (!release())
		return false;
	describeMemory();
	if (!wake())
		return false;
	emptyRings();
	return configure();
}

void M2Host::serveMemory()
{
	using Words = std::array<uint64_t, 3>;

	while (servesMemory) {
		const uint64_t slot = memoryRing + memoryCursor_ * slotSize;
		const Words request = peek<Words>(ipc, slot);

		if (request[0] & 1 || request[1] > 2 << 20 || (request[0] && request[1]) ||
		    granted.size() > 40)
			return;

		if (request[0]) {
			poke<Words>(ipc, slot, { 1, 0, 0 });
			if (const auto node = granted.extract(request[0]))
				space().unmap(node.mapped());
			flushTlbs();
		} else {
			const Buffer buffer = space().allocate(request[1]);
			granted[buffer.iova] = buffer;
			poke<Words>(ipc, slot, { buffer.iova | 1, 0, granted.size() });
		}
		memoryCursor_ = (memoryCursor_ + 1) % 8;
		setEngine(doorbell, 0x20);
	}
}

void M2Host::pause()
{
	wait(50 * us);
	if (const uint64_t bits = engine(pending))
		setEngine(0x1850000, bits);
	serveMemory();
}

void M2Host::post(const Message &command)
{
	const uint64_t size = command.bytes().size();

	serveMemory();
	std::ranges::copy(command.bytes(), ram(commands.physical, page).begin());
	poke<std::array<uint64_t, 3>>(ipc, ioRing + ioCursor * slotSize,
				      { commands.iova, size, size });
	setEngine(doorbell, 0x2);
}

std::optional<uint16_t> M2Host::await()
{
	for (const uint64_t deadline = now() + 200 * ms; now() < deadline; pause()) {
		if (peek<uint64_t>(ipc, ioRing + ioCursor * slotSize) & 1) {
			ioCursor = (ioCursor + 1) % 16;
			return peek<uint16_t>(commands, 6);
		}
	}
	return std::nullopt;
}

std::optional<uint16_t> M2Host::send(const Message &command)
{
	post(command);
	return await();
}

std::optional<uint32_t> M2Host::nextEvent()
{
	const uint64_t slot = eventRing + eventCursor_ * slotSize;

	for (const uint64_t deadline = now() + 100 * ms; now() < deadline; pause()) {
		const auto address = peek<uint64_t>(ipc, slot);
		if (address & 1)
			continue;

		const Buffer home = std::prev(granted.upper_bound(address))->second;
		const uint64_t offset = address - home.iova;
		if (offset >= home.size || peek<uint64_t>(ipc, slot + 8) != 0x28 ||
		    peek<uint64_t>(home, offset + 8) != 0xadd0)
			return std::nullopt;

		poke<uint64_t>(ipc, slot, address | 1);
		eventCursor_ = (eventCursor_ + 1) % 64;
		setEngine(doorbell, 0x40);
		return peek<uint32_t>(home, offset + 0x1c);
	}
	return std::nullopt;
}

Buffer M2Host::upload(const Message &message)
{
	const Buffer buffer = space().allocate(message.bytes().size());
	std::ranges::copy(message.bytes(), ram(buffer.physical, buffer.size).begin());
	return buffer;
}

Sectioned M2Host::prepare(const std::string &name, unsigned flags)
{
	return prepare(reference::make(Generation::H14, name), flags);
}

Sectioned M2Host::prepare(reference::Workload workload, unsigned flags)
{
	Sectioned result = { load(std::move(workload), flags), {} };
	const Program &program = result.workload.program;
	const auto count = static_cast<uint32_t>(program.tiles().size());
	Message generic(0x208 + 0x30 * count);
	std::map<uint32_t, uint32_t> slots = { { 1, 2 } };

	size_t at = 0x208;
	generic.u32(0, 1).u32(4, 0x10).u32(0x204, count);
	for (const Tile &tile : program.tiles()) {
		const bool output = tile.role == Role::Output;
		generic.u32(at, 1).u32(at + 4, idOf(tile)).u32(at + 8, output);
		generic.u32(at + 0x10, output ? 2 : 1)
			.u64(at + 0x20, tile.size)
			.u32(at + 0x28, 0xffff);
		slots[tile.index] = idOf(tile);
		at += 0x30;
	}

	Message operation(0x410);
	operation.u32(0, 1).u32(0xc, count + 1);
	at = 0x10;
	for (const auto &[slot, id] : slots) {
		operation.u32(at, slot).u32(at + 4, id);
		at += 8;
	}

	Message procedure(0x38);
	procedure.u32(0, 1).u32(8, 0x18).u32(0x10, 0x20).u32(0x18, 1).u32(0x1c, 3).u32(0x28, 1);
	procedure.u32(0x30, ~0U).u32(0x34, 4);

	Message properties(0x28);
	properties.u32(0, 1).u32(0xc, program.taskCount()).u64(0x20, program.tasksSize());

	poke<uint32_t>(result.tasks, 0, 0);
	result.sections = { { 1, upload(generic) },   { 2, result.constants },
			    { 3, result.tasks },      { 4, upload(operation) },
			    { 5, upload(procedure) }, { 7, upload(properties) } };
	return result;
}

std::optional<uint16_t> M2Host::sendLoad(Sectioned &program)
{
	Message command = Message::command(0x200, 0x1c0).u32(0x1b8, ~0U);
	for (const auto &[id, section] : program.sections)
		command.record(8 + 0x30 * (id - 1), id, false, section);

	const auto status = send(command);
	program.program = peek<uint32_t>(commands, 0x1b8);
	return status;
}

bool M2Host::install(Sectioned &program)
{
	if (sendLoad(program) != 0 ||
	    send(Message::command(0x202, 0x10).u32(8, program.program).u32(0xc, ~0U)) != 0)
		return false;
	program.process = peek<uint32_t>(commands, 0xc);
	return true;
}

Message M2Host::callCommand(const Sectioned &program)
{
	const auto &tiles = program.workload.program.tiles();
	Message command = Message::command(0x204, 0x60 + 0x30 * tiles.size());

	command.u32(8, program.program).u32(0xc, program.process).u32(0x18, 2).u64(0x20, 0xadd0);
	command.u32(0x28, static_cast<uint32_t>(tiles.size()));
	for (size_t i = 0; i < tiles.size(); i++)
		command.record(0x60 + 0x30 * i, idOf(tiles[i]), tiles[i].role == Role::Output,
			       program.tiles.at(tiles[i].index));
	return command;
}

std::string M2Host::run(const Sectioned &program)
{
	if (send(callCommand(program)) != 0 || nextEvent() != 0U || nextEvent() != 1U)
		return "failed";
	return verdict(program);
}

bool M2Host::terminate(const Sectioned &program)
{
	return send(Message::command(0x203, 0x10)
			    .u32(8, program.program)
			    .u32(0xc, program.process)) == 0;
}

bool M2Host::destroy(const Sectioned &program)
{
	return send(Message::command(0x201, 0x0c).u32(8, program.program)) == 0;
}

bool M2Host::powerDown()
{
	post(Message::command(0x00b, 8).u32(4, 0xa55a000b));
	for (int i = 0; i < 200 && peek<uint16_t>(commands, 6); i++)
		pause();
	return peek<uint16_t>(commands, 6) == 0;
}

} // namespace ane::test
