// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <libane/ane.h>

namespace libane
{

/// As __ane_tile_send() and __ane_tile_read(), but the data is halves whatever the tensor holds.
int sendHalves(ane_nn *nn, void *from, uint32_t index);
int readHalves(ane_nn *nn, void *to, uint32_t index);

} // namespace libane
