"""Asks src/image questions through tests/tools/image_probe, and asks binutils, LLVM and perf the same."""
import os
import random
import re
import struct
import subprocess
from collections import namedtuple
from pathlib import Path

from helpers import perf_versions, support

PROBE = support.BUILD / "tests" / "tools" / "image_probe"
FILE, VDSO, KERNEL, MODULE = range(4)

Symbol = namedtuple("Symbol", "start end name shown")
Status = namedtuple("Status", "status symbols problem")
Frame = namedtuple("Frame", "function file line")
Section = namedtuple("Section", "address offset size flags")


def run(*words, **options):
    result = subprocess.run([str(word) for word in words], capture_output=True, text=True, errors="replace",
                            env=support.environment(Path.home()), timeout=support.TIMEOUT, **options)
    assert result.returncode == 0, f"{words} ended with status {result.returncode}:\n{result.stderr}"
    return result.stdout


def lines_of(items):
    return "".join(f"{item:#x}\n" if isinstance(item, int) else f"{item}\n" for item in items)


def probe(query, items=(), **settings):
    """The fields of each line of the answer."""
    output = run(PROBE, query, *(f"{key}={value}" for key, value in settings.items()), input=lines_of(items))
    return [line.split("\t") for line in output.split("\n")[:-1]]


def status(**settings):
    return Status(*probe("status", **settings)[0])


def symbols(places, query="symbol", **settings):
    return [None if fields == ["-"] else Symbol(int(fields[0], 16), int(fields[1], 16), *fields[2:])
            for fields in probe(query, places, **settings)]


def names(places, query="symbol", **settings):
    return [symbol and symbol.name for symbol in symbols(places, query, **settings)]


def frames(addresses, query="lines", **settings):
    return [[Frame(fields[i], fields[i + 1], int(fields[i + 2])) for i in range(0, len(fields) - 1, 3)]
            for fields in probe(query, addresses, **settings)]


def library(name):
    return Path(run("gcc", f"-print-file-name={name}").strip()).resolve()


def build_id(path):
    found = re.search(r"Build ID: (\w+)", run("readelf", "-n", path))
    return found[1] if found else ""


def id_in_notes(path):
    notes = Path(path).read_bytes()
    start = notes.index(struct.pack("III4s", 4, 20, 3, b"GNU")) + 16
    return notes[start:start + 20].hex()


def by_build_id(directory, identifier, suffix=""):
    return Path(directory, ".build-id", identifier[:2], identifier[2:] + suffix)


def debug_file(path):
    """The installed debug file of a binary, or else the binary."""
    installed = by_build_id("/usr/lib/debug", build_id(path), ".debug")
    return installed if installed.exists() else path


def sections(path):
    rows = re.findall(r"\] (\S+) +\w+ +(\w{8,16}) (\w{6,}) (\w{6,}) \w\w +([A-Za-z]*)", run("readelf", "-SW", path))
    return {name: Section(*(int(number, 16) for number in numbers), flags) for name, *numbers, flags in rows}


def functions(path, *options):
    """(address, size, name) of what nm lists as code."""
    rows = re.findall(r"^(\w+) (?:(\w{8,}) )?[tTWi] (.+)$", run("llvm-nm", "-S", *options, path), re.MULTILINE)
    return [(int(address, 16), int(size or "0", 16), name) for address, size, name in rows]


def address_of(path, wanted):
    return next(address for address, _, name in functions(path) if name == wanted)


def offsets_of(path, addresses):
    code = [section for section in sections(path).values() if "X" in section.flags]
    return [next(address - s.address + s.offset for s in code if 0 <= address - s.address < s.size)
            for address in addresses]


def code_addresses(path, count):
    """Addresses spread over the file's functions, the same ones every time."""
    spans = [(address, size) for address, size, _ in functions(path) if size]
    chance = random.Random(1)
    chosen = chance.choices(spans, [size for _, size in spans], k=count)
    return sorted({address + chance.randrange(size) for address, size in chosen})


def llvm_frames(path, addresses):
    output = run("llvm-addr2line", "-a", "-f", "-i", "-e", path, input=lines_of(addresses))
    return [[Frame(function, file, int(line)) for function, file, line in re.findall(r"(.+)\n(.+):(\d+).*\n", block)]
            for block in re.split(r"^0x\w+\n", output, flags=re.MULTILINE)[1:]]


def perf_script(perf, mode, pid, name, start, size, addresses, *options):
    """What `perf script` calls each address, by way of a recording with one mapping and a sample at each."""
    def record(kind, body):
        return struct.pack("<IHH", kind, mode, 8 + len(body)) + body

    data = record(1, struct.pack("<iiQQQ", pid, pid, start, size, 0) + name + bytes(8 - len(name) % 8))
    data += b"".join(record(9, struct.pack("<QII", address, 1, 1)) for address in addresses)
    attribute = struct.pack("<IIQQQ", 1, 64, 0, 1, 3).ljust(80, b"\0")
    header = struct.pack("<8s6Q", b"PERFILE2", 104, 80, 104, 80, 184, len(data)).ljust(104, b"\0")
    (perf.directory / "samples.data").write_bytes(header + attribute + data)
    output = perf("script", "-i", "samples.data", "-F", "ip,sym", *options).stdout
    return [line.split(None, 1)[1] for line in output.splitlines()]


def demangled(names):
    return run("c++filt", "--no-params", "--no-verbose", input="\n".join(names)).splitlines()


def perf_names(perf, path, offsets):
    base = 0x7f0000000000
    place = (2, 1, os.fsencode(path), base, 1 << 32, [base + offset for offset in offsets])
    shown = perf_script(perf, *place)
    if not perf_versions.is_later():
        return shown
    # Debian 13 builds perf without libiberty, so that it keeps parameters and cannot read Rust's second scheme.
    raw = perf_script(perf, *place, "--no-demangle")
    return [short if name.startswith(("_Z", "_R")) else own for name, short, own in zip(raw, demangled(raw), shown)]


def perf_kernel_names(perf, kallsyms, addresses):
    return perf_script(perf, 1, -1, b"[kernel.kallsyms]", addresses[0], addresses[-1] - addresses[0] + 1, addresses,
                       "--kallsyms", kallsyms)


def assert_module_is_placed(root, name, kallsyms):
    """Each function of the module's .ko file under `root` lands where the kernel put it."""
    rows = [line.split() for line in kallsyms.read_text().splitlines()]
    listed = {(int(row[0], 16), row[2]) for row in rows if row[3:] == [f"[{name}]"] and row[1] in "tT"}
    addresses = sorted({address for address, symbol in listed if symbol[0] != "$"})
    release, = (root / "lib/modules").iterdir()
    found = symbols(addresses, kind=MODULE, path=f"[{name}]", id=build_id(next(root.rglob(f"{name}.ko"))),
                    base=addresses[0], release=release.name, symfs=root)
    assert [symbol and symbol.start for symbol in found] == addresses
    assert {(symbol.start, symbol.name) for symbol in found} <= listed
