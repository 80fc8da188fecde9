# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What in a kernel log fails a run."""

import re
from collections.abc import Sequence

LINE = re.compile(r"<(\d+)>(?:\[ *[\d.]+\] ?)?(.*)")
WARNING_LEVEL = 4

# The reports of the kernel's own checks. A driver's dev_err() is not one.
SPLAT = re.compile(
    r"^(WARNING:|BUG:|kernel BUG|UBSAN:|usercopy:|Internal error|Unable to handle|Kernel panic"
    r"|SError|Call trace:|INFO: (task|trying|possible)|rcu: INFO:|watchdog: BUG|refcount_t:"
    r"|list_(add|del) |irq \d+: nobody cared|Disabling IRQ|DMA-API: (?!debugging enabled)"
    r"|kmemleak: (?!Cannot allocate a scan area))")
# Whoever injects a fault asks for its stack trace, and gets one under this heading.
ASKED_FOR = re.compile(r"FAULT_INJECTION: forcing a failure|invoked oom-killer|allocation failure")

# What the rig itself causes, whatever the driver does.
EXPECTED = re.compile("|".join((
    r"^ITS: No ITS available", r"^reboot: Power down",
    r"loading out-of-tree module taints kernel",
    r"Setting dangerous option (firmware_sha256|bringup) - tainting kernel",
    # Debian's drm.ko, built again without Rust.
    r"^Unsupported value for CONFIG_DRM_PANIC_SCREEN",
    # Linux 7.1, whose guest is told of no caches.
    r"^cacheinfo: Unable to detect cache hierarchy",
    # An injected allocation failure that strikes kmemleak, which copes.
    r"^kmemleak: Cannot allocate a scan area",
    # Says only that there were more of the messages before it.
    r"^ane_\w+: \d+ callbacks suppressed$",
    # A busy host.
    r"^hrtimer: interrupt took", r"^sched: (RT throttling|DL replenish)",
    r"^workqueue: \w+ hogged CPU", r"^clocksource: Long readout interval",
)))

# What a test writes to /dev/kmsg, before the messages that it causes and after them.
ANNOUNCEMENT = re.compile(r"ane-test: (?:expect (.+)|over)")

TAINTS = {1 << 4: "a machine check", 1 << 5: "a bad page or a KASAN report", 1 << 7: "an oops",
          1 << 9: "a warning", 1 << 14: "a soft lockup"}


def messages(log: str, level: int = 7) -> list[str]:
    """The kernel's own messages of this level or worse. Those of user space are 8 and up."""
    lines = (LINE.match(line) for line in log.splitlines())
    return [line[2] for line in lines if line and int(line[1]) <= level]


def splats(log: str) -> list[str]:
    found = [text for text in messages(log, WARNING_LEVEL) if SPLAT.search(text)]
    if ASKED_FOR.search(log):
        found = [text for text in found if not text.startswith("Call trace:")]
    return found


def noise(log: str, allowed: Sequence[re.Pattern[str]]) -> list[str]:
    found: list[str] = []
    announced: list[re.Pattern[str]] = []
    for line in filter(None, map(LINE.match, log.splitlines())):
        if int(line[1]) <= WARNING_LEVEL:
            if not any(pattern.search(line[2]) for pattern in (EXPECTED, *allowed, *announced)):
                found.append(line[2])
        elif word := ANNOUNCEMENT.fullmatch(line[2]):
            announced = [*announced, re.compile(word[1])] if word[1] else []
    return found


def taints(mask: int) -> list[str]:
    return [f"the kernel is tainted by {cause}" for bit, cause in TAINTS.items() if mask & bit]
