// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "soc.h"

/// M1's registers, as offsets from the start of the aperture or of their block.
namespace ane::model::h13
{

constexpr Range engineWindow = { 0x1c04000, 0x24000 };
/// The coprocessor's reset vector and control word.
constexpr uint32_t ascResetVector = 0x1050000;
constexpr uint32_t ascControl = 0x1400044;

namespace tm
{
constexpr Range block = { 0x1c24000, 0x100 };

constexpr uint32_t address = 0x00;
constexpr uint32_t info = 0x04;
constexpr uint32_t push = 0x08;
constexpr uint32_t enable = 0x0c;
constexpr uint32_t enableQueues = bit(12);
/// Set by reset. Without it nothing is dispatched.
constexpr uint32_t enableDispatch = bit(13);
constexpr uint32_t committed = 0x44;
constexpr uint32_t status = 0x54;
constexpr uint32_t error1 = 0x58;
constexpr uint32_t error2 = 0x5c;
constexpr uint32_t error3 = 0x60;
constexpr uint32_t irqEnable1 = 0x68;
constexpr uint32_t irqEnable2 = 0x70;
constexpr uint32_t abort = 0xf4;
constexpr uint32_t abortStart = bit(4);

/// Each event line has a count, and then the four words of its oldest entry.
constexpr unsigned lines = 2;
constexpr uint32_t lineSize = 0x14;
constexpr Range lineRegisters = { 0x14, uint64_t{ lines } * lineSize };
} // namespace tm

namespace queue
{
constexpr unsigned count = 8;
constexpr uint32_t size = 0x148;
constexpr Range block = { 0x1c25000, uint64_t{ count } * size };

constexpr uint32_t inUse = 0x000;
constexpr uint32_t hardwareStatus = 0x004;
constexpr uint32_t pending = 0x00c;
constexpr uint32_t priority = 0x010;
constexpr uint32_t bases = 0x020;
constexpr uint32_t nid = 0x0a0;
constexpr uint32_t nidValid = bit(0);
constexpr uint32_t firstSize = 0x130;
constexpr uint32_t firstAddress = 0x134;

constexpr std::array<uint32_t, count> priorities = { 1, 2, 3, 4, 5, 6, 0x1e, 0x1f };
} // namespace queue

} // namespace ane::model::h13
