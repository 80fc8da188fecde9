# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The hazards that an emulator can't see, looked for in the driver's source.

QEMU knows neither the memory type of a mapping (H2, F4) nor which driver wrote a power word
(H4, F4). This reads the text, so it finds slips and not deliberate disguises.
"""

import re
import unittest
from collections.abc import Callable, Iterator
from pathlib import Path

DRIVER = Path(__file__).resolve().parents[2] / "drivers/accel/ane"

# All but the first take the mapping's type from the tree's nonposted-mmio.
NON_POSTED = {
    "ioremap_np",
    "devm_ioremap_resource",
    "devm_of_iomap",
    "devm_platform_get_and_ioremap_resource",
    "devm_platform_ioremap_resource",
    "devm_platform_ioremap_resource_byname",
    "of_iomap",
}
# The driver's own helpers are judged by what they call.
MAPPING = re.compile(r"(?!ane_)\w*(ioremap|memremap|of_iomap|io_mapping_)\w*")
RAW_WRITE = re.compile(r"(__raw_)?(write[bwlq](_relaxed)?|iowrite\d+\w*|memcpy_toio|memset_io)")
REGMAP_WRITE = re.compile(r"regmap_\w*(write|_bits)\w*")
POWER_WINDOW = re.compile(r"pmgr|syscon", re.IGNORECASE)
POWER_ADDRESS = re.compile(r"\b0x2(3b7[01]|8e0[89])[0-9a-f]{4}(ull?)?\b", re.IGNORECASE)
# M2 maps one of these for the firmware, through the DARTs.
FIRMWARE_POWER_PAGES = {0x23B70C000, 0x28E084000}
NOT_CODE = re.compile(r'/\*.*?\*/|//[^\n]*|"(\\.|[^"\\])*"', re.DOTALL)


def calls(source: str) -> Iterator[tuple[str, str]]:
    """Yields the name and the argument text of each call."""
    code = NOT_CODE.sub(" ", source)
    for match in re.finditer(r"\b(\w+)\s*\(", code):
        end, depth = match.end(), 1
        while depth and end < len(code):
            depth += {"(": 1, ")": -1}.get(code[end], 0)
            end += 1
        yield match[1], code[match.end():end - 1]


def posted_mappings(source: str) -> list[str]:
    return [
        name for name, _ in calls(source) if MAPPING.fullmatch(name) and name not in NON_POSTED
    ]


def power_writes(source: str) -> list[str]:
    found = [match[0] for match in POWER_ADDRESS.finditer(NOT_CODE.sub(" ", source))
             if int(match[0].lower().rstrip("ul"), 16) not in FIRMWARE_POWER_PAGES]
    for name, arguments in calls(source):
        if (
            (RAW_WRITE.fullmatch(name) and POWER_WINDOW.search(arguments))
            or (REGMAP_WRITE.fullmatch(name) and name != "regmap_test_bits")
            or "reset_control" in name
        ):
            found.append(name)
    return found


def in_driver(check: Callable[[str], list[str]]) -> list[str]:
    return [
        f"{path.relative_to(DRIVER)}: {finding}"
        for path in sorted(DRIVER.rglob("*.[ch]"))
        for finding in check(path.read_text(encoding="utf-8"))
    ]


class Driver(unittest.TestCase):
    def test_h2_f4_registers_are_mapped_non_posted(self) -> None:
        self.assertEqual(in_driver(posted_mappings), [])
        self.assertTrue(in_driver(lambda text: [n for n, _ in calls(text) if n in NON_POSTED]))

    def test_h4_f4_only_genpd_writes_power_words(self) -> None:
        self.assertEqual(in_driver(power_writes), [])


class Checks(unittest.TestCase):
    def test_posted_mappings_are_found(self) -> None:
        for name in ("ioremap", "devm_ioremap", "ioremap_wc", "devm_ioremap_resource_wc"):
            self.assertEqual(posted_mappings(f"regs = {name} (start, size);"), [name])
        self.assertEqual(posted_mappings("ioremap_np(start, size); /* not ioremap() */"), [])

    def test_power_writes_are_found(self) -> None:
        for line in (
            "writel(FIELD_PREP(TARGET, 0xf),\n ane->pmgr + offset);",
            "regmap_update_bits(map, offset, mask, 0);",
            "regmap_write(map, offset, 0xf);",
            "devm_reset_control_get(dev, NULL);",
            "set = ioremap_np(0x28e08c000ULL, size);",
        ):
            self.assertEqual(len(power_writes(line)), 1, line)
        self.assertEqual(power_writes("writel(readl(a), b); regmap_read(pmgr, 0, &v);"), [])


if __name__ == "__main__":
    unittest.main()
