// SPDX-License-Identifier: GPL-2.0-only OR MIT
// All that it takes to run a program:
//
//     ane::Network network = ane::Device::open().load(ane::Program::read("add.hwx"));
//     network.input(0).write(a);
//     network.input(1).write(b);
//     network.run();
//     std::vector<float> sum = network.output(0).read<float>();
#pragma once

#include <ane/device.h>
#include <ane/npy.h>
#include <ane/text.h>
