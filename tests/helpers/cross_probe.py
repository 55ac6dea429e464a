"""tests/tools/runtime_probe.c for aarch64, and the libraries of a program that it is to run in a guest."""
import subprocess

from helpers import support

SOURCE = support.ROOT / "src"
TABLE = """#include "runtime/runtime.h"
extern const struct runtime {0}_runtime;
const struct runtime *const runtime_table[] = {{ &{0}_runtime, NULL }};
"""


def cross_compile_probe(root, directory, runtime):
    """It knows the one runtime in that directory of src/runtime."""
    (directory / "table.c").write_text(TABLE.format(runtime))
    patterns = ("base/*.c", f"runtime/{runtime}/*.c", "runtime/[!tu]*.c", "arch/arch.c", "arch/frame_convention.c",
                "arch/x86_instruction.c", "image/elf_*.c", "image/paged_file.c", "image/decompress.c",
                "../tests/tools/runtime_probe.c", "../tests/tools/tracee.c", "../tests/helpers/saved_image.c")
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
