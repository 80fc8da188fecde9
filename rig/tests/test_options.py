# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Wrong usage is refused at once, with the cause."""

import subprocess

import pytest

from anerig import options
from anerig.paths import TOP


@pytest.mark.parametrize("arguments, cause", [
    ("--soc t9999", "t8103"),
    ("--kernel fast", "release"),
    ("--dart other", "mainline"),
    ("--share /no/such", "not a folder"),
    ("--memory 8192", "256 to 7168"),
    ("--memory 2G", "256 to 7168"),
    ("--timeout=-1", "seconds"),
    ("--timeout nan", "seconds"),
    ("--set job_us", "KEY=VALUE"),
    ("--set a=1;b=2", "';'"),
    ("--stats /no/such/file", "cannot write"),
    ("--param bringup", "KEY=VALUE"),
    ("--add /etc=relative", "GUEST_PATH"),
    ("--add /etc=/opt/../../x", "GUEST_PATH"),
    ("--add /etc=/tmp/x", "would hide"),
    ("--allow (", "regular expression"),
    ("--kernel release --kmemleak", "debug kernel"),
    ("--sock t8103", "unknown option"),
    ("ls", "put -- before"),
])
def test_wrong_usage(arguments, cause, capsys):
    with pytest.raises(SystemExit) as stop:
        options.parse(arguments.split())
    output = capsys.readouterr()
    assert (stop.value.code, output.out) == (2, "")
    assert cause in output.err


def test_words_after_the_dashes_are_the_commands():
    assert options.parse(["--", "a", "--soc", "--", "-h"]).command == ["a", "--soc", "--", "-h"]


def test_only_another_driver_gets_the_model_as_an_m1_was_observed():
    assert options.parse([]).settings == []
    assert options.parse(["--no-load", "--set", "idle_lag_us=2"]).settings == [
        "behaviour=observed", "idle_lag_us=2"]


def test_only_a_shell_has_no_time_limit():
    assert options.parse([]).timeout is None
    assert options.parse(["--", "true"]).timeout == options.DEFAULT_TIMEOUT


@pytest.mark.parametrize("settings, release, cause", [
    (None, "", "no kernel headers"),
    ("X86", "7.3.0", "not for arm64"),
    ("ARM64 DRM_ACCEL", "7.3.0", "16 KiB pages"),
    ("ARM64 ARM64_16K_PAGES", "7.3.0", "CONFIG_DRM_ACCEL"),
    ("ARM64 ARM64_16K_PAGES DRM_ACCEL", "6.19.4-400.asahi+16k", "older than 7.1"),
    ("ARM64 ARM64_16K_PAGES DRM_ACCEL", "7.0.13-400.asahi+16k", "older than 7.1"),
])
def test_make_says_why_a_kernel_cannot_host_the_module(tmp_path, settings, release, cause):
    if settings:
        config = tmp_path / "include/config"
        config.mkdir(parents=True)
        (config / "auto.conf").write_text("".join(f"CONFIG_{s}=y\n" for s in settings.split()))
        (config / "kernel.release").write_text(release)
    result = subprocess.run(["make", "-C", TOP, f"KDIR={tmp_path}", "KERNELRELEASE=7.3.0"],
                            capture_output=True, text=True, check=False)
    assert result.returncode
    assert cause in result.stderr and "make demo" in result.stderr
