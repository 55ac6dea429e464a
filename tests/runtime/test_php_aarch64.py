"""Debian's PHP for aarch64 in a qemu guest, walked after every instruction. The recorder is not part of this."""
import dataclasses
import subprocess

import pytest

from helpers import guest, php, support

pytestmark = pytest.mark.long
SOURCE = support.ROOT / "src"
PACKAGES = ("php8.2-cli", "php8.2-opcache", "libargon2-1", "libbsd0", "libbz2-1.0", "libc6", "libedit2", "libgcc-s1",
            "libicu72", "liblzma5", "libmagic1", "libmd0", "libpcre2-8-0", "libsodium23", "libssl3", "libstdc++6",
            "libtinfo6", "libxml2", "zlib1g")
MODES = (None, "tracing", "function")
TABLE = """#include "runtime/runtime.h"
extern const struct runtime php_runtime;
const struct runtime *const runtime_table[] = { &php_runtime, NULL };
"""


def cross_compile_probe(root, directory):
    (directory / "table.c").write_text(TABLE)
    patterns = ("base/*.c", "runtime/php/*.c", "runtime/[!tu]*.c", "arch/arch.c", "arch/frame_convention.c",
                "image/elf_*.c", "image/paged_file.c", "image/decompress.c", "../tests/tools/runtime_probe.c",
                "../tests/tools/tracee.c", "../tests/helpers/saved_image.c")
    wrapped = ("memory_read", "memory_read_uncached", "memory_append", "memory_append_string")
    subprocess.run(["aarch64-linux-gnu-gcc", "-w", "-static", "-D_GNU_SOURCE", "-ffunction-sections", "-o", "probe",
                    *(f"-I{path}" for path in (SOURCE, support.ROOT / "include", support.ROOT / "tests")),
                    f"-idirafter{root}/usr/include", f"-L{root}/usr/lib/aarch64-linux-gnu", "table.c",
                    *(path for pattern in patterns for path in SOURCE.glob(pattern)), "-Wl,--gc-sections",
                    *(f"-Wl,--wrap={name}" for name in wrapped), "-lzstd", "-llzma", "-ldeflate"],
                   cwd=directory, check=True)
    return directory / "probe"


def libraries_of(root, path, found):
    for line in subprocess.check_output(["readelf", "-dW", path], text=True).splitlines():
        if "(NEEDED)" in line and (name := "/lib/" + line.split("[")[1].rstrip("]")) not in found:
            found[name] = next(root.glob(f"**/aarch64-linux-gnu/{name[5:]}"))
            libraries_of(root, found[name], found)
    return found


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
        "/bin/probe": cross_compile_probe(machine.root, directory), "/calls.php": php.PROGRAMS / "calls.php"}
    # PHP would say on its standard output that the guest has no time zones. Opcache skips a file of time 0.
    step = "touch -d 2020-01-01 /calls.php; probe step 16000 php -n -ddisplay_errors=0 {} /calls.php"
    return machine.steps({str(jit): step.format(" ".join(php.opcache(jit) if jit else [])) for jit in MODES}, directory)


@pytest.mark.parametrize("jit", MODES)
def test_every_instruction_gives_a_stack_that_the_program_had_or_none(walks, jit):
    assert walks[str(jit)].returncode == 0, walks[str(jit)].stderr
    php.assert_steps_of_calls(walks[str(jit)].stdout, jit)
