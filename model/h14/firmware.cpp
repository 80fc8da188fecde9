// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The firmware's boot, and its place in time.

#include "firmware.h"

#include "image.h"

#include <algorithm>

#include <fmt/format.h>

namespace ane::model::h14
{

namespace
{

constexpr uint32_t readyWord = 0x08042006;
constexpr uint32_t wakeWord = 0xf7fbdff9;
constexpr uint64_t poolSize = 0x40000;
constexpr size_t initSize = 0x174;
constexpr size_t initNoNap = 0xf0;
/// A stage of the boot takes this many times as long as a command.
constexpr uint64_t bootSlowness = 20;
/// A host that polls this often without answering a request is not serving the ring.
constexpr unsigned patience = 256;

} // namespace

Firmware::Firmware(Machine &machine, Darts &darts, Core &core, uint64_t entry)
	: machine_(machine), darts_(darts), core_(core), entry_(entry), memory_(machine, darts[0]),
	  rings_(memory_, core.pending), script_(machine)
{
	std::seed_seq seed = { uint64_t{ machine.settings().seed },
			       machine.counter(ANE_COUNTER_FIRMWARE_BOOTS)++ };
	random_.seed(seed);

	script_.then(0, [this] { checkImage(); });
	script_.then(bootSlowness * delay(), [this] { announce(); });
}

template <typename Work>
void Firmware::guarded(Work work)
{
	try {
		work();
	} catch (const Violation &violation) {
		halt();
		report(violation.hazard(), violation.what());
	}
}

bool Firmware::wrecked() const
{
	return strayWrites_ && machine_.settings().excuseStrays;
}

void Firmware::report(const char *hazard, const std::string &what)
{
	if (excused_ || wrecked())
		machine_.note("after a stray write or an injected fault: " + what);
	else
		machine_.hazard(hazard, what);
}

uint32_t Firmware::vary(uint32_t low, uint32_t high)
{
	return low + static_cast<uint32_t>(random_() % (high - low + 1));
}

uint64_t Firmware::delay()
{
	const Settings &settings = machine_.settings();
	return settings.firmwareUs.value_or(settings.jobUs == 0U ? 0 : vary(5, 80)) * microsecond;
}

bool Firmware::takeFault(FirmwareFault fault)
{
	FirmwareFault &next = machine_.settings().firmwareFault;
	if (next != fault)
		return false;

	next = FirmwareFault::None;
	excused_ = excused_ || (fault != FirmwareFault::Refuse && fault != FirmwareFault::BadFree &&
				fault != FirmwareFault::BadEventState);
	return true;
}

void Firmware::catchUp()
{
	const uint64_t now = machine_.now();

	for (;;) {
		const uint64_t step = phase_ == Phase::Halted ? never : script_.due();
		const uint64_t task = job_ ? job_->due() : never;

		if (step <= now && step <= task)
			guarded([&] { script_.runNext(); });
		else if (task > now || !job_ || !call_)
			return;
		else if (job_->tasksLeft())
			runTask(*job_, *call_);
		else
			finishCall(*job_);
	}
}

uint64_t Firmware::nextTick() const
{
	return std::min(phase_ == Phase::Halted ? never : script_.due(),
			job_ ? job_->nextTick() : never);
}

void Firmware::checkImage()
{
	const Soc &soc = machine_.soc();
	const Range buffer = { entry_, Image::bufferSize };

	machine_.freezeTime();
	if (const auto problem = checkSetUp(darts_))
		throw Violation("F6", "RUN was set, but " + *problem);

	// The first fetch, which leaves a fault in DART 0 if it fails.
	darts_[0].translate(entry_, Direction::Read);
	kept_.push_back(memory_.claim("the firmware at its entry", buffer, "F6"));
	if (!memory_.mapsTo(soc.powerPage, soc.powerPage))
		throw Violation("F6", "the power page is not mapped at its own address");
	kept_.push_back(memory_.claim("the power page", { soc.powerPage, pageSize }, "F6"));

	checkStagedImage(memory_.read(buffer), soc, entry_, machine_.settings().fuses);
	if (core_.scratch[6] != 1 || core_.scratch[7])
		throw Violation("F6", "RUN was set without 1 in SCRATCH6 and 0 in SCRATCH7");
	memory_.write(entry_ + Image::of(soc).textSize, Bytes(8).put<uint64_t>(0, usedImageMark));
}

void Firmware::announce()
{
	constexpr std::array<uint32_t, 6> heapSizes = { 0,       0x1000,   0x4000,
							0x74000, 0x123450, 4 << 20 };

	if (takeFault(FirmwareFault::NoReady)) {
		halt();
		return;
	}

	heapSize_ =
		machine_.settings().heapBytes.value_or(heapSizes[vary(0, heapSizes.size() - 1)]);
	if (takeFault(FirmwareFault::HugeHeap))
		heapSize_ = 0xfffff000;

	core_.scratch[0] = takeFault(FirmwareFault::ManyChannels) ? 0x21 : Rings::channels;
	core_.scratch[1] = Rings::size;
	core_.scratch[3] = heapSize_;
	core_.scratch[7] = readyWord;
	phase_ = Phase::AwaitingWake;
}

void Firmware::onScratch(unsigned index)
{
	const uint32_t value = core_.scratch[index];

	if (phase_ == Phase::AwaitingWake && index == 7 && value == wakeWord)
		guarded([&] { wake(); });
	else if (phase_ == Phase::AwaitingStart && index == 3 && value == readyWord)
		guarded([&] { startServing(); });
}

void Firmware::wake()
{
	const uint64_t pool = uint64_t{ core_.scratch[1] } << 32 | core_.scratch[0];

	phase_ = Phase::Starting;
	kept_.push_back(memory_.claimLow("POOL", { pool, poolSize }, "SEQ"));

	const Bytes init = memory_.read({ pool, initSize });
	const auto low = init.get<uint64_t>(0x00);
	const auto ipc = init.get<uint64_t>(0x08);
	const Range heap = { init.get<uint64_t>(0x20), init.get<uint64_t>(0x28) };

	Bytes expected(initSize);
	expected.put<uint64_t>(0x00, low).put<uint64_t>(0x08, ipc);
	expected.put<uint64_t>(0x10, 0x500000).put<uint64_t>(0x18, 0xfb00000);
	if (heapSize_) {
		const uint64_t least = std::max<uint64_t>(heapSize_, pageSize);
		expected.put<uint64_t>(0x20, heap.base);
		expected.put<uint64_t>(0x28, std::max(heap.size, least));
	}
	expected.put<uint64_t>(0x50, Rings::size + 1);
	expected.put<uint64_t>(0x58, pool).put<uint64_t>(0x60, poolSize).put<uint32_t>(0x68, 0x40);
	mayNap_ = !init.get<uint8_t>(initNoNap);
	expected.put<uint8_t>(initNoNap, !mayNap_).put<uint32_t>(0x12c, 4);
	if (init != expected)
		throw Violation("SEQ", fmt::format("the init structure is wrong at offset {:#x}",
						   init.firstDifference(expected)));

	kept_.push_back(
		memory_.claimLow("the firmware's buffer", { low, Image::bufferSize }, "F6"));
	if (!memory_.aliases(low, entry_, Image::bufferSize))
		throw Violation("F6", "the firmware's two mappings are not of the same pages");
	if (heapSize_)
		kept_.push_back(memory_.claimZeroed("HEAP", heap));
	kept_.push_back(memory_.claimLow("IPC", { ipc, Rings::size + 1 }, "SEQ"));

	script_.then(bootSlowness * delay(), [this, ipc] {
		if (takeFault(FirmwareFault::NoTable)) {
			halt();
			return;
		}
		rings_.publish(ipc, takeFault(FirmwareFault::BadTable));
		core_.scratch[0] = static_cast<uint32_t>(ipc);
		core_.scratch[1] = static_cast<uint32_t>(ipc >> 32);
		core_.scratch[7] = readyWord;
		phase_ = Phase::AwaitingStart;
	});
}

void Firmware::startServing()
{
	rings_.checkHostRings();
	phase_ = Phase::Serving;
	script_.then(delay(), [this] {
		core_.scratch[3] = 0;
		core_.scratch[6] = 9;
	});
}

void Firmware::onDoorbell(uint32_t channels)
{
	if (phase_ != Phase::Serving)
		return;

	script_.ring(channels);
	if (channels & bit(ioChannel))
		script_.until(bit(ioChannel), [this] { return takeCommand(); });
}

void Firmware::onPoll()
{
	if (phase_ == Phase::Serving && script_.waitsFor(bit(memoryChannel)) &&
	    ++pollsWhileAsking_ == patience)
		report("F12", "the host keeps polling, and has not answered a memory request");
}

void Firmware::onSettings()
{
	if (job_)
		job_->obeySettings();
	script_.ring(bit(ioChannel));
}

void Firmware::onPowerLoss()
{
	if (job_)
		job_->kill();
	if (phase_ != Phase::PoweredDown)
		halt();
}

uint64_t Firmware::gauge(ane_counter which)
{
	switch (which) {
	case ANE_COUNTER_BUSY:
		return job_.has_value();
	case ANE_COUNTER_FIRMWARE_RUNNING:
		return phase_ == Phase::Serving;
	case ANE_COUNTER_FIRMWARE_PROGRAMS:
		return programs_.size();
	case ANE_COUNTER_FIRMWARE_BUFFERS:
		return buffersHeld_;
	case ANE_COUNTER_FIRMWARE_LOST_PAGES:
		return memory_.lostPages(!wrecked());
	default:
		return 0;
	}
}

} // namespace ane::model::h14
