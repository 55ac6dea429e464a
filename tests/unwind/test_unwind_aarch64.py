"""Stacks that sonde records in an aarch64 guest, whose CPU signs return addresses, are unwound here."""
import shutil
import struct
from pathlib import Path

import pytest

from helpers import guest, guest_recorder, images, known_stacks, profiles, support
from helpers.known_stacks import PHASES, WITHOUT_DWARF, assert_phase

pytestmark = pytest.mark.long

GCC = "aarch64-linux-gnu-gcc"
LIBRARIES = Path("/usr/aarch64-linux-gnu/lib")
SIGNED = "-O2 -fno-builtin -mbranch-protection=pac-ret"
BUILDS = {
    "gcc": (GCC, f"{SIGNED} -g -fomit-frame-pointer", list(PHASES)),
    "clang": ("clang", f"--target=aarch64-linux-gnu -fuse-ld=lld {SIGNED}+b-key -g -fomit-frame-pointer",
              ["plain", "signal", "plt"]),
    "bare": (GCC, f"{SIGNED} -fno-asynchronous-unwind-tables -fno-unwind-tables", ["plain", "edges"]),
}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, compile):
    """A directory with the guest's files under root/, and a recording of each build under out/."""
    guest.require(GCC)
    machine = guest.Guest(guest.AARCH64).load("algif_hash", "wp512")
    directory = tmp_path_factory.mktemp("aarch64")
    files = {f"/lib/{name}": LIBRARIES / name for name in ("libc.so.6", "ld-linux-aarch64.so.1")}
    files |= {"/bin/record": guest_recorder.build(GCC, machine.root, directory),
              "/bin/load": compile("kernel_load.c", "-O2", GCC), "/bin/copy_vdso": compile("copy_vdso.c", "-O2", GCC)}
    script = "copy_vdso > /out/vdso\n"
    for name, (compiler, flags, phases) in BUILDS.items():
        files[f"/bin/{name}"] = compile("stacks.c", flags, compiler)
        script += f"record -e cpu-clock:u -F 400 --call-graph dwarf -o /out/{name} {name} 300 {' '.join(phases)}\n"
    files["/bin/records"] = compile("stacks.c", f"{SIGNED} -g -fno-omit-frame-pointer", GCC)
    script += "record -e cpu-clock:u -F 400 --call-graph fp -o /out/records records 300 plain edges\n"
    script += "record -e cpu-clock -a -g -z -F 400 -o /out/module load wp512 600; cp /proc/kallsyms /out"
    out = machine.run(script, files, directory)
    vdso = images.by_build_id(directory / "home" / ".debug", images.build_id(out / "vdso")) / "vdso"
    for source, copy in [(out / "vdso", vdso), *((path, directory / f"root{name}") for name, path in files.items())]:
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, copy)
    return directory


def read(sonde, directory, build):
    return known_stacks.read(sonde, "-i", directory / "out" / build, "--symfs", directory / "root")


@pytest.fixture(scope="module")
def stacks(recorded):
    return {build: read(support.sonde_in(recorded), recorded, build) for build in BUILDS}


@pytest.mark.parametrize("build, phase", [(build, phase) for build in BUILDS for phase in BUILDS[build][2]])
def test_phase(stacks, build, phase):
    assert_phase(stacks[build], phase, WITHOUT_DWARF if (build, phase) == ("bare", "plain") else None)


@pytest.mark.parametrize("build", BUILDS)
def test_return_addresses_were_signed(recorded, stacks, build):
    """The recording holds a return address that was found, but with bits set above its 48."""
    stack = next(stack for stack in stacks[build] if stack.names.startswith("leaf work"))
    data = (recorded / "out" / build).read_bytes()
    words = set(struct.unpack(f"<{len(data) // 8}Q", data[:len(data) // 8 * 8]))
    addresses = {int(frame["ip"], 16) for frame in stack.frames}
    assert any(word >> 48 and word % 2**48 in addresses for word in words)


@pytest.mark.parametrize("phase", ["plain", "edges"])
def test_the_link_register_completes_frame_pointer_stacks(sonde, recorded, phase):
    assert_phase(read(sonde, recorded, "records"), phase)


def test_samples_land_in_the_plt_and_the_vdso(stacks):
    assert any(stack.names.startswith("labs@plt run_plt main") for stack in stacks["gcc"])
    assert any(stack.frames[0]["dso"] == "[vdso]" and " run_vdso main " in stack.names for stack in stacks["gcc"])


def test_a_signal_frame_is_crossed_without_the_vdso(sonde, recorded):
    assert_phase(read(sonde, recorded, "gcc"), "signal")


def test_a_module_is_named_from_the_recording_and_placed_from_its_file(sonde, recorded):
    output = sonde("report", "-i", recorded / "out/module", "--format", "json").stdout
    assert profiles.self_samples(output, "dso", "symbol")["[wp512]", "wp512_process_buffer"] > 20
    root = guest.Guest(guest.AARCH64).root
    for name in ("wp512", "af_alg", "virtio_blk"):
        images.assert_module_is_placed(root, name, recorded / "out/kallsyms")
