"""Stacks through x86-64 code that no compiler wrote: cryptography, fibers and the loops of small JITs."""
import platform
import re
import subprocess
from pathlib import Path

import pytest

from helpers import known_stacks, support
from helpers.known_stacks import MAIN, assert_exact

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")

RECORD = ("record", "-e", "cpu-clock:u", "-F", "1000", "--call-graph", "auto")


def test_frames_in_scratch_registers(sonde, compile):
    sonde(*RECORD, compile("scratch_cfa.c", "-O2"), 60)
    assert_exact(known_stacks.read(sonde), "inner", f"inner middle outer {MAIN}")


@pytest.mark.parametrize("command", [
    "dgst -sha512 zeros",
    "speed -seconds 1 -elapsed -bytes 16384 -evp aes-128-gcm",
])
def test_openssl(sonde, tmp_path, command):
    with open(tmp_path / "zeros", "wb") as zeros:
        zeros.truncate(100 << 20)
    sonde(*RECORD, "openssl", *command.split())
    stacks = [stack for stack in known_stacks.read(sonde) if "libcrypto" in stack.frames[0].get("dso", "")]
    whole = [stack for stack in stacks if stack.end == "complete" and stack.frames[-1]["dso"].endswith("/openssl")]
    assert len(whole) >= 0.95 * len(stacks) >= 20


@pytest.mark.parametrize("frame_pointers", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_a_fibers_stack_is_whole(sonde, compile, frame_pointers):
    sonde(*RECORD, compile("fibers.c", f"-O2 {frame_pointers} -Wl,--no-as-needed -lboost_context"), 80)
    stacks = known_stacks.read(sonde)
    for function, root in (("called", "call_entry"), ("returning", "on_return"), ("boosted", "make_fcontext")):
        assert_exact([stack for stack in stacks if f" {function}" in stack.names], "spin", f"spin {function} {root}")
    assert_exact(stacks, "jump_fcontext", f"jump_fcontext (boosted make_fcontext|{MAIN})")
    assert "end early" not in sonde("report", "--stdio").stderr


@pytest.mark.parametrize("frame_pointers", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_generated_code_without_a_frame_keeps_its_caller(sonde, compile, frame_pointers):
    pid = int(sonde(*RECORD, compile("frameless_jit.c", f"-O2 {frame_pointers}"), 100).stdout)
    stacks = known_stacks.read(sonde)
    Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    assert_exact(stacks, "plain", rf"plain (calling |large )?run\S* {MAIN}")
    assert_exact(stacks, "plain calling", rf"plain calling run\S* {MAIN}")
    # Every path from `large` to its return makes a call.
    assert_exact(stacks, "plain large", rf"plain large run\S* {MAIN}", least=10)
    assert_exact(stacks, "large", rf"large run\S* {MAIN}", least=10)
    assert_exact(stacks, "saving", rf"saving run\S* {MAIN}")


@pytest.mark.parametrize("bits, path", [("64", "/lib/x86_64-linux-gnu/libc.so.6"), ("32", "/usr/lib32/libm.so.6")])
def test_instructions_have_the_sizes_that_objdump_finds(bits, path):
    listing = subprocess.run(["objdump", "-d", "--insn-width=16", path], text=True, capture_output=True, check=True)
    # objdump joins an fwait to the instruction after it.
    codes = [code for code in set(re.findall(r":\t((?:\w\w )+) *\t(?!\(bad)", listing.stdout)) if code[:2] != "9b"]
    sizes = subprocess.run([support.BUILD / "tests/tools/x86_probe", bits], input="\n".join(codes) + "\n", text=True,
                           capture_output=True, check=True).stdout.split()
    assert len(sizes) == len(codes) > 10000
    assert [code for code, size in zip(codes, sizes) if int(size) not in (0, len(code.split()))] == []
    assert sizes.count("0") < 0.002 * len(sizes)
