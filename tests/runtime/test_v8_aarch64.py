"""Debian's Node for aarch64, recorded in a qemu guest and read here."""
import dataclasses
import re

import pytest

from helpers import guest, guest_recorder, managed
from helpers.node import PROGRAMS, is_unverified, names, split_classifier

pytestmark = [pytest.mark.once, pytest.mark.long]
PACKAGES = "nodejs/bookworm", "libnode108/bookworm", "libbrotli1", "libc-ares2", "libc6", "libgcc-s1", "libicu72", \
    "libnghttp2-14", "libssl3", "libstdc++6", "libuv1", "zlib1g", "node-acorn", "node-cjs-module-lexer", "node-undici"
LIBRARIES = re.compile(r"(ld-linux-aarch64|lib(node|brotli.*|cares|c|m|dl|pthread|gcc_s|icu(uc|i18n|data)|nghttp2|ssl|"
                       r"crypto|stdc\+\+|uv|z))\.so\.\d+")
# Under emulation, compiling takes long enough to show in a short run.
RUNS = {"default": "/split.js 12", "jitless": "--jitless /split.js 3",
        "baseline": "--always-sparkplug --no-opt /split.js 3",
        "features": "--allow-natives-syntax --expose-gc /features.js alone"}


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    guest.require("aarch64-linux-gnu-gcc")
    directory = tmp_path_factory.mktemp("guest")
    machine = guest.Guest(guest.AARCH64)
    root = guest.CACHE / "node-arm64"
    if not root.exists():
        guest.fetch(dataclasses.replace(guest.AARCH64, packages=PACKAGES), root)
    shared = [path for name in ("acorn*", "cjs-module-lexer", "undici")
              for path in root.glob(f"usr/share/nodejs/{name}/**/*.js")]
    machine.files |= {f"/lib/{path.name}": path for path in root.glob("**/aarch64-linux-gnu/*.so.*")
                      if LIBRARIES.fullmatch(path.name)}
    machine.files |= {f"/{path.relative_to(root)}": path for path in shared}
    machine.files |= {f"/{path.name}": path for path in PROGRAMS.glob("*.js")}
    machine.files |= {"/bin/node": root / "usr/bin/node",
                      "/bin/record": guest_recorder.build("aarch64-linux-gnu-gcc", machine.root, directory)}
    results = machine.steps({name: f"record -g -e cpu-clock -F 250 -o {name}.data -- node {arguments}"
                             for name, arguments in RUNS.items()}, directory)
    assert [result.stderr for result in results.values() if result.returncode] == []
    return directory / "out"


@pytest.mark.parametrize("tier", ["default", "jitless", "baseline"])
def test_a_known_split_has_the_right_callers_and_lines(sonde, recordings, tier):
    managed.assert_split(managed.samples_of(sonde, "-i", recordings / f"{tier}.data"), split_classifier("/split.js"))


def test_every_kind_of_code_is_read(sonde, recordings):
    samples = managed.of_busiest_thread(managed.samples_of(sonde, "-i", recordings / "features.data"))
    running = managed.between_first_and_last(samples, lambda sample: "repeat" in names(sample))
    assert sum(map(is_unverified, running)) <= 0.02 * len(running)
    chains = {" < ".join(names(sample)) for sample in running}
    for chain in ("mix < middle < inliner", "shortCalls < repeat", "compare < sorting", "imported < callingWasm",
                  "innerCallback < outerReviver < reviving", "collecting < repeat"):
        assert any(chain in seen for seen in chains), chain
    sampled = {re.sub("-(liftoff|turbofan)$", "", sample["symbol"]) for sample in running}
    assert {"RegExp:(a+b)+c$", "JS:spin-1"} <= sampled
