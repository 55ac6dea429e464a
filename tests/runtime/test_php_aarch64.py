"""Debian's PHP for aarch64 in a qemu guest, walked after every instruction. The recorder is not part of this."""
import dataclasses

import pytest

from helpers import guest, php
from helpers.cross_probe import cross_compile_probe, libraries_of

pytestmark = pytest.mark.long
PACKAGES = ("php8.2-cli", "php8.2-opcache", "libargon2-1", "libbsd0", "libbz2-1.0", "libc6", "libedit2", "libgcc-s1",
            "libicu72", "liblzma5", "libmagic1", "libmd0", "libpcre2-8-0", "libsodium23", "libssl3", "libstdc++6",
            "libtinfo6", "libxml2", "zlib1g")
MODES = (None, "tracing", "function")


@pytest.fixture(scope="module")
def walks(tmp_path_factory):
    guest.require("aarch64-linux-gnu-gcc")
    directory = tmp_path_factory.mktemp("guest")
    machine = guest.Guest(guest.AARCH64)
    root = guest.CACHE / "php-arm64"
    if not root.exists():
        guest.fetch(dataclasses.replace(guest.AARCH64, packages=PACKAGES), root)
    program = root / "usr/bin/php8.2"
    machine.files |= libraries_of(root, program, {}) | {
        "/bin/php": program, "/usr/lib/php/20220829/opcache.so": next(root.glob("usr/lib/php/*/opcache.so")),
        "/bin/probe": cross_compile_probe(machine.root, directory, "php"),
        "/calls.php": php.PROGRAMS / "calls.php"}
    # PHP would say on its standard output that the guest has no time zones. Opcache skips a file of time 0.
    step = "touch -d 2020-01-01 /calls.php; probe step 16000 php -n -ddisplay_errors=0 {} /calls.php"
    return machine.steps({str(jit): step.format(" ".join(php.opcache(jit) if jit else [])) for jit in MODES}, directory)


@pytest.mark.parametrize("jit", MODES)
def test_every_instruction_gives_a_stack_that_the_program_had_or_none(walks, jit):
    assert walks[str(jit)].returncode == 0, walks[str(jit)].stderr
    php.assert_steps_of_calls(walks[str(jit)].stdout, jit)
