// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "host.h"

namespace ane::test
{

/// A command or a section, built field by field.
class Message
{
public:
	explicit Message(size_t size) : bytes_(size) {}
	static Message command(uint16_t id, size_t size) { return Message(size).u32(4, id); }

	Message &u32(size_t offset, uint32_t value) { return put(offset, &value, 4); }
	Message &u64(size_t offset, uint64_t value) { return put(offset, &value, 8); }
	Message &record(size_t offset, uint32_t id, bool output, const Buffer &buffer)
	{
		u32(offset, 1).u32(offset + 4, id).u32(offset + 8, output);
		return u64(offset + 0x18, buffer.iova).u64(offset + 0x20, buffer.size);
	}
	const std::vector<std::byte> &bytes() const { return bytes_; }

private:
	Message &put(size_t offset, const void *value, size_t size)
	{
		std::memcpy(&bytes_.at(offset + size - 1) - (size - 1), value, size);
		return *this;
	}

	std::vector<std::byte> bytes_;
};

/// A program with the firmware's sections built for it.
struct Sectioned : Loaded {
	std::map<uint32_t, Buffer> sections;
	uint32_t program = ~0U;
	uint32_t process = ~0U;
};

/// The known-good sequences of the M2 family, step by step.
class M2Host : public Host
{
public:
	static constexpr uint32_t readyWord = 0x08042006;
	static constexpr uint64_t cpuControl = 0x1400044;
	static constexpr uint64_t cpuStatus = 0x1400048;
	static constexpr uint64_t rvbar = 0x1050000;
	static constexpr uint64_t doorbell = 0x1844000;
	static constexpr uint64_t pending = 0x184c000;
	static constexpr uint64_t gate = 0x23b7248b8;
	static constexpr uint64_t ioRing = 0xc800;
	static constexpr uint64_t memoryRing = 0xee00;
	static constexpr uint64_t eventRing = 0xf000;

	using Host::Host;

	uint64_t engine(uint64_t offset)
	{
		return read(aperture() + offset, offset == rvbar ? 8 : 4);
	}
	void setEngine(uint64_t offset, uint64_t value)
	{
		write(aperture() + offset, value, offset == rvbar ? 8 : 4);
	}
	static uint64_t scratch(unsigned n) { return 0x1840048 + 4 * n; }

	/// The stages of a boot, in order. Those that wait for the firmware say if it answered.
	void powerOn();
	void stage();
	bool release();
	void describeMemory();
	bool wake();
	void emptyRings();
	bool configure();
	/// All of them.
	bool boot();

	void post(const Message &command);
	/// The status; nothing if the slot did not come back.
	std::optional<uint16_t> await();
	std::optional<uint16_t> send(const Message &command);
	void serveMemory();
	/// Polls for up to 100 ms for the next event, and returns its state.
	std::optional<uint32_t> nextEvent();

	Sectioned prepare(reference::Workload workload, unsigned flags = 0);
	Sectioned prepare(const std::string &name = "add", unsigned flags = 0);
	std::optional<uint16_t> sendLoad(Sectioned &program);
	/// LOAD and CREATE.
	bool install(Sectioned &program);
	static Message callCommand(const Sectioned &program);
	/// The verdict on a whole call, or "failed".
	std::string run(const Sectioned &program);
	bool terminate(const Sectioned &program);
	bool destroy(const Sectioned &program);
	bool powerDown();

	Buffer image;
	Buffer entry;
	Buffer pool;
	Buffer ipc;
	Buffer commands;
	/// What the firmware has asked for and not given back, by address.
	std::map<uint64_t, Buffer> granted;
	uint32_t ioCursor = 0;
	bool servesMemory = true;

private:
	void patch(uint64_t textSize);
	bool awaitReady();
	void pause();
	Buffer upload(const Message &message);

	uint32_t memoryCursor_ = 0;
	uint32_t eventCursor_ = 0;
};

} // namespace ane::test
