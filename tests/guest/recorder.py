"""Cross-builds `sonde record` alone, statically.

It has no library but libc, so what calls another stays unresolved: it must record neither JIT code nor compressed
debug sections.
"""
import re
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCES = HERE.parents[1] / "src"
ROOMS = ("format", "image", "record")
LEFT_OUT = ("deflater.c", "tracepoints.c")


def needed_sources(main):
    """`main`, the ROOMS, and the source file of each header that they include, directly or not."""
    seen, waiting = set(), [main, *(path for room in ROOMS for path in SOURCES.glob(f"{room}/**/*.c"))]
    while waiting:
        path = waiting.pop()
        if path.exists() and path not in seen:
            seen.add(path)
            for name in re.findall(r'^#include "(.*)\.h"', path.read_text(), re.MULTILINE):
                waiting += [SOURCES / f"{name}.h", SOURCES / f"{name}.c"]
    return sorted(path for path in seen if path.suffix == ".c" and path.name not in LEFT_OUT)


def build(compiler, folder):
    program = folder / "record"
    subprocess.run([compiler, "-std=gnu11", "-D_GNU_SOURCE", '-DSONDE_VERSION="guest"', f"-I{SOURCES}", "-static",
                    "-pthread", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections", "-o", program,
                    "-Wl,--unresolved-symbols=ignore-all", '-DSONDE_LIBRARIES_FROM_PROGRAMS="."',
                    *needed_sources(HERE / "record_main.c")], check=True)
    return program
