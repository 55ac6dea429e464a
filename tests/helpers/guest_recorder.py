"""Cross-builds `sonde record` alone, statically, against the libraries among a guest's packages."""
import re
import subprocess
from pathlib import Path

from helpers import support

HERE = Path(__file__).resolve().parent
SOURCES = HERE.parents[1] / "src"
LAYERS = ("arguments", "format", "image", "record", "runtime", "unwind")
LIBRARIES = ("deflate", "iberty", "lzma", "traceevent", "yajl_s", "zstd", "m")
# The decoders for x86 need Zydis, and a recorder only ever decodes its own machine's code.
DECODER = (SOURCES / "arch/access_aarch64.c", "-Wl,--defsym=x86_instruction=abort,--defsym=effect_decode_x86=abort")


def needed_sources(main):
    """`main`, the LAYERS, and the source file of each header that they include, directly or not."""
    seen, waiting = set(), [main, *(path for layer in LAYERS for path in SOURCES.glob(f"{layer}/**/*.c"))]
    while waiting:
        path = waiting.pop()
        if path.exists() and path not in seen:
            seen.add(path)
            for name in re.findall(r'^#include "(.*)\.h"', path.read_text(), re.MULTILINE):
                waiting += [SOURCES / f"{name}.h", SOURCES / f"{name}.c"]
    return sorted(path for path in seen if path.suffix == ".c" and path.name != "effect_x86.c")


def build(compiler, root, directory):
    program = directory / "record"
    libraries = root / "usr" / "lib" / compiler.removesuffix("-gcc")
    result = subprocess.run(
        [compiler, "-std=gnu11", "-D_GNU_SOURCE", '-DSONDE_VERSION="guest"', '-DSONDE_LIBRARIES_FROM_PROGRAMS="."',
         f"-I{SOURCES}", f"-I{SOURCES.parent}/include", f"-I{root}/usr/include", f"-I{root}/usr/include/traceevent",
         f"-I{support.BUILD}",  # for the host's library of --heap, which no guest preloads
         f"-L{libraries}", "-static", "-pthread", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections",
         "-o", program, *needed_sources(HERE / "guest_recorder.c"), *DECODER,
         *(f"-l{name}" for name in LIBRARIES)],
        text=True, capture_output=True)
    assert result.returncode == 0, result.stderr
    return program
