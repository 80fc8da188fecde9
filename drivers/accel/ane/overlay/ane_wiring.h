/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_WIRING_H
#define ANE_WIRING_H

#include "ane_match.h"

/*
 * Whether each node that the tree already has for the engine, a DART or a power
 * state is wired as the overlay says. If not, @result names the node and the property.
 */
bool ane_wiring_check(const struct ane_match *m, struct ane_graft_result *result);

#endif
