# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The chips that the rig can be."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Soc:
    name: str
    board: str
    # The DARTs' interrupt is the next one.
    engine_interrupt: int
    firmware: str | None = None


_BIA = "apple/ane/h14_ane_fw_bia_j4xx.macho"
_SELENE = "apple/ane/t602x_ane0_fw_selene_rc4x.macho"

SOCS = {soc.name: soc for soc in (
    Soc("t8103", "j293", 416),
    Soc("t6000", "j314s", 770),
    Soc("t6001", "j314c", 770),
    Soc("t6002", "j375d", 770),
    Soc("t8112", "j413", 520, _BIA),
    Soc("t6020", "j414s", 884, _SELENE),
    Soc("t6021", "j414c", 884, _SELENE),
    Soc("t6022", "j475d", 884, _SELENE),
)}
