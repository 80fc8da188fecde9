# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""ane-whisper, around programs that are not today's whisper.cpp."""

import os
import shutil
import signal
import subprocess

import pytest

from anerig.paths import BUILD
from anerig.whisper import LAUNCHER

# What the launcher and the hook can see of a release before the hook.
OLD_WHISPER = r"""
    int puts(const char *);
    void whisper_full(void) {}
    void *whisper_init_state(void *model) { puts("whisper_model_load"); return model; }
"""
USER = "void *whisper_init_state(void *); int main(void) { whisper_init_state(0); }"


def launch(*command, launcher=LAUNCHER, **options):
    return subprocess.run([launcher, *command], text=True, capture_output=True, timeout=60,
                          **options)


def build(file, source, *options):
    subprocess.run(["cc", "-xc", "-", "-xnone", "-s", "-o", file, *options], input=source,
                   text=True, check=True)
    return file


@pytest.fixture
def old_user(tmp_path):
    return build(tmp_path / "user", USER, build(tmp_path / "libold.so", OLD_WHISPER, "-shared"))


def test_an_old_library_is_named_before_it_does_anything(old_user):
    result = launch(old_user)
    assert (result.returncode, result.stdout) == (1, "")
    assert "libold.so is too old" in result.stderr and "never reached" not in result.stderr


def test_a_static_program_is_not_started(tmp_path, monkeypatch):
    build(tmp_path / "whisper-static", OLD_WHISPER + USER)
    monkeypatch.setenv("PATH", f"/nowhere:{tmp_path}")
    result = launch("whisper-static")
    assert (result.returncode, result.stdout) == (1, "")
    assert "whisper-static has a static whisper.cpp" in result.stderr


@pytest.mark.parametrize("ending, status", [(":", 1), ("kill -SEGV $$", -signal.SIGSEGV)])
def test_a_static_program_behind_a_script_is_a_failure(tmp_path, ending, status):
    result = launch("sh", "-c", f'"$0"; ulimit -c 0; {ending}',
                    build(tmp_path / "static", OLD_WHISPER + USER))
    assert result.returncode == status
    assert "never reached the hook" in result.stderr and "static" in result.stderr


@pytest.mark.parametrize("folder", ["plain", "my programs: 2"])
def test_it_works_from_any_folder(old_user, tmp_path, folder):
    for name in ("bin/ane-whisper", "lib/libane-whisper.so"):
        (tmp_path / folder / name).parent.mkdir(parents=True)
        shutil.copy(BUILD / name, tmp_path / folder / name)
    result = launch(old_user, launcher=tmp_path / folder / "bin/ane-whisper")
    assert "too old" in result.stderr and "LD_PRELOAD" not in result.stderr


def test_arguments_input_and_status_pass_through(tmp_path):
    result = launch("--", "sh", "-c", 'cat; echo "$0"; exit 7', "a $b", input="in ",
                    env={**os.environ, "TMPDIR": str(tmp_path)})
    assert (result.returncode, result.stdout) == (7, "in a $b\n")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_the_command_too(number, tmp_path):
    with subprocess.Popen([LAUNCHER, "sh", "-c", "echo ready; exec sleep 100"], text=True,
                          env={**os.environ, "TMPDIR": str(tmp_path)},
                          stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(number)
        # The pipe stays open for as long as the command lives.
        process.communicate(timeout=60)
    assert process.returncode == -number


def test_wrong_usage_is_named():
    assert [launch(*words).returncode for words in ([], ["--"], ["-m", "x"])] == [2, 2, 2]
    assert "usage:" in launch("--help").stdout
    missing = launch("no\x1bsuch")
    assert missing.returncode == 127
    assert missing.stderr == "ane-whisper: no\\x1bsuch: No such file or directory\n"
