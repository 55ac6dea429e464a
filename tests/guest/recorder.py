"""Cross-builds `sonde record` alone, statically. Without -z it needs no library but libc."""
import re
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCES = HERE.parents[1] / "src"


def needed_sources(main):
    """`main`, and the source file of each header that it includes, directly or not."""
    seen, waiting = set(), [main]
    while waiting:
        path = waiting.pop()
        if path.exists() and path not in seen:
            seen.add(path)
            for name in re.findall(r'^#include "(.*)\.h"', path.read_text(), re.MULTILINE):
                waiting += [SOURCES / f"{name}.h", SOURCES / f"{name}.c"]
    return sorted(path for path in seen if path.suffix == ".c" and path.name != "deflater.c")


def build(compiler, folder):
    program = folder / "record"
    subprocess.run([compiler, "-std=gnu11", "-D_GNU_SOURCE", '-DSONDE_VERSION="guest"', f"-I{SOURCES}", "-static",
                    "-pthread", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections", "-o", program,
                    *needed_sources(HERE / "record_main.c")], check=True)
    return program
