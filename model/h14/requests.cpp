// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What the firmware asks of the host: memory, and that it take events.

#include "firmware.h"

namespace ane::model::h14
{

namespace
{

constexpr uint64_t largestRequest = 2 << 20;
constexpr uint64_t eventSize = 0x28;
constexpr uint64_t eventStride = 0x40;

} // namespace

void Firmware::ask(uint64_t after, std::function<Slot()> request,
		   std::function<void(const Slot &)> onAnswer)
{
	script_.then(after, [this, request = std::move(request)] {
		rings_.post(memoryChannel, request());
		pollsWhileAsking_ = 0;
	});
	script_.until(bit(memoryChannel), [this, onAnswer = std::move(onAnswer)] {
		const Slot answer = rings_.peek(memoryChannel);
		if (!answer.settled())
			return false;

		rings_.advance(memoryChannel);
		onAnswer(answer);
		return true;
	});
}

Firmware::Buffer Firmware::allocate(uint64_t size)
{
	auto buffer = std::make_shared<Memory::Claim>();

	ask(
		delay() / 4,
		[this, size] {
			return Slot{ 0, size, vary(0, 3) };
		},
		[this, size, buffer](const Slot &answer) {
			if (answer.size || !answer.extra)
				throw Violation("SEQ", "the answer to an allocation must have 0 in "
						       "w1 and a handle in w2");
			*buffer = memory_.claimZeroed("a buffer that the firmware asked for",
						      { answer.address - 1, size });
			buffersHeld_++;
		});
	return buffer;
}

void Firmware::release(const Buffer &buffer, uint64_t after)
{
	ask(
		after,
		[this, buffer] {
			const uint64_t address = (*buffer)->mapping.range().base;
			buffer->reset();
			buffersHeld_--;
			return Slot{ address, 0, 0 };
		},
		[](const Slot &answer) {
			if (answer.address != 1 || answer.size || answer.extra)
				throw Violation("SEQ", "the answer to a free must be 1, 0, 0");
		});
}

void Firmware::askForNonsense(const Command &command)
{
	Slot request;

	switch (command.fault) {
	case FirmwareFault::HugeRequest:
		request = { 0, 1ULL << 40, 0 };
		break;
	case FirmwareFault::OddRequest:
		request = { 0x1234000, 0x1234, ~0ULL };
		break;
	case FirmwareFault::BadFree:
		request = { command.address, 0, 0 };
		break;
	case FirmwareFault::EndlessRequests:
		askWithoutEnd();
		return;
	default:
		return;
	}
	ask(
		0, [request] { return request; }, [](const Slot &) {});
}

void Firmware::askWithoutEnd()
{
	// One step that never succeeds, so that the command behind it is never answered.
	script_.then(0, [this] { rings_.post(memoryChannel, { 0, largestRequest, 0 }); });
	script_.until(bit(memoryChannel), [this] {
		const Slot answer = rings_.peek(memoryChannel);
		if (answer.settled()) {
			kept_.push_back(memory_.claimLow("a buffer that the firmware asked for",
							 { answer.address - 1, largestRequest },
							 "SEQ"));
			buffersHeld_++;
			rings_.advance(memoryChannel);
			rings_.post(memoryChannel, { 0, largestRequest, 0 });
		}
		return false;
	});
}

void Firmware::postEvent(uint32_t state)
{
	script_.until(bit(eventChannel), [this, state] {
		if (!call_)
			return true;
		if (!rings_.peek(eventChannel).settled())
			return false;

		const Range home = (*bootBuffers_.back())->mapping.range();
		Slot slot = { home.base + rings_.cursor(eventChannel) * eventStride, eventSize, 0 };
		Bytes event(eventSize);

		event.put<uint32_t>(0, eventSequence_++ * 0x10001).put<uint32_t>(4, 0x300);
		event.put<uint64_t>(8, call_->cookie).put<uint32_t>(0x10, call_->program);
		event.put<uint32_t>(0x14, call_->process).put<uint32_t>(0x1c, state);

		// The host can't know that a call has ended if its event makes no sense.
		bool ended = state != 0;
		if (ended && takeFault(FirmwareFault::BadEventState))
			event.put<uint32_t>(0x1c, 2);
		if (ended && takeFault(FirmwareFault::BadEventCookie)) {
			event.put<uint64_t>(8, ~call_->cookie);
			ended = false;
		}
		memory_.write(slot.address, event);
		if (ended && takeFault(FirmwareFault::BadEventAddress)) {
			slot.address = 0xdead'0000'0000'0000;
			ended = false;
		}
		if (ended && takeFault(FirmwareFault::BadEventLength)) {
			// Added to the address, this wraps round to the start of the buffer.
			slot.size = -(slot.address - home.base);
			ended = false;
		}

		rings_.post(eventChannel, slot);
		rings_.advance(eventChannel);
		if (ended)
			call_.reset();
		return true;
	});
}

} // namespace ane::model::h14
