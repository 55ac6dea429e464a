"""What a newer sonde wrote is skipped aloud, and an older one's cache is still found. test_archive has archives."""
import re
import shutil
import struct
import zlib

import pytest

from devkit.jitdump import DEBUG_INFO, Jitdump
from devkit.perfdata import Record, padded
from helpers import fuzz_seeds, images, jit_chunks, specimens, support
from helpers.fuzz_seeds import JIT, NAMES
from helpers.profiles import places
from helpers.specimens import APP

REPEATED_CHUNKS = 211


def chunk_kinds():
    body = re.search(r"enum chunk_kind {(.*?)}", (support.ROOT / "src/format/chunk.h").read_text(), re.DOTALL)[1]
    kind = 0
    for value in re.findall(r"^\tCHUNK_\w+(?: = (\d+))?", body, re.MULTILINE):
        yield (kind := int(value or kind + 1))


def chunk(recording, kind, version, contents):
    header = b"sonde\0\0\0" + recording.pack("HHI", kind, version, len(contents))
    return recording.framed(Record.FINISHED_INIT, padded(header + contents))


@pytest.mark.once
def test_each_kind_of_chunk_in_a_newer_version(sonde, tmp_path):
    specimens.plain().write(tmp_path / "perf.data")
    plain = sonde("script")
    kinds = list(chunk_kinds())
    assert {1, 12, 49} < set(kinds) and "newer" not in plain.stderr
    for kind, version in [(kind, 0xffff) for kind in kinds] + [(max(kinds) + 1, 1)]:
        recording = specimens.plain()
        newer = chunk(recording, kind, version, bytes(range(1, 129)))
        recording.records.insert(0, newer)
        recording.features[REPEATED_CHUNKS] = newer
        recording.write(tmp_path / "perf.data")
        result = sonde("script")
        assert result.stdout == plain.stdout and re.search("newer sonde.*upgrade", result.stderr), kind


def jit_names(sonde, kind, change):
    """The names and the warnings, with a dump that the recording stores."""
    dump = Jitdump(7)
    dump.load(NAMES[3], JIT, 64, time=10)
    change(dump)
    recording = specimens.started()
    recording.mmap2(7, JIT, 0x1000, "//anon", prot="rwx", time=3)
    chunks = jit_chunks.Chunks(recording)
    chunks.process(7, jit_chunks.BEGUN, 1)
    chunks.piece(chunks.source(kind, 7, "/absent/jit-7.dump", 1, 1), dump.data, 20)
    recording.sample(7, JIT, time=30)
    recording.write(sonde.directory / "perf.data")
    return [place.symbol for place in places(sonde)], sonde("script").stderr


@pytest.mark.parametrize("version", [1, 2, 3])
def test_versions_of_a_jitdump(sonde, version):
    def change(dump):
        dump.data = dump.data[:4] + dump.pack("I", version) + dump.data[8:]

    names, warnings = jit_names(sonde, jit_chunks.DUMP, change)
    assert names == ["[unknown]" if version == 3 else NAMES[3]]
    assert bool(re.search("jitdump of version 3.*upgrade", warnings)) == (version == 3)


@pytest.mark.parametrize("version", [1, 2])
def test_versions_of_inlined_calls(sonde, version):
    def change(dump):
        dump.record(DEBUG_INFO, dump.pack("2Q3I", JIT + 64, 0, 0, 4, version) + b"SONDEINL", time=11)

    names, warnings = jit_names(sonde, jit_chunks.DUMP, change)
    assert names == [NAMES[3]] and ("newer libsonde-jit" in warnings) == (version == 2)


def test_a_new_kind_of_stored_source(sonde):
    names, warnings = jit_names(sonde, jit_chunks.MAP + 1, lambda dump: None)
    assert names == ["[unknown]"] and "JIT code from a newer sonde" in warnings


def fnv1a(data):
    value = 0xcbf29ce484222325
    for byte in data:
        value = (value ^ byte) * 0x100000001b3 % 2**64
    return value


def test_the_name_of_a_binary_without_a_build_id_in_the_cache(sonde, compile, tmp_path):
    """Caches and archives hold these names, so the rule in docs/internals/formats.md may never change."""
    program = compile("fuzz_specimen.c", f"{fuzz_seeds.SMALL} -Wl,--build-id=none")
    inode, generation, size, modified = 42, 3, program.stat().st_size, 1_700_000_000_123_456_789
    recording = specimens.started()
    recording.records.insert(0, chunk(recording, 1, 1, recording.pack("2I5Q24x", 8, 1, inode, generation, 0, size,
                                                                      modified)))
    recording.sample(7, APP + images.address_of(program, "total"), time=10)
    recording.write(tmp_path / "perf.data")
    assert places(sonde)[0].symbol == "[unknown]"

    name = recording.words([fnv1a(b"/opt/app"), modified ^ generation, inode ^ size])[:20].hex()
    entry = sonde.home / ".debug/.no-build-id" / name[:2] / name[2:]
    entry.mkdir(parents=True)
    shutil.copy(program, entry / "elf")
    assert places(sonde)[0].symbol == "total"


def test_a_build_that_is_known_by_its_names_alone_in_the_cache(sonde, compile, tmp_path):
    """sonde 0.1 wrote no fingerprints, and filed the second build of one id under a hash of its names."""
    one, two = (compile("busy.c", f"-O2 -DBURN={name}") for name in ("one", "two"))
    identifier, table = bytes.fromhex(images.build_id(two)), images.sections(two)[".strtab"]
    names = (fnv1a(two.read_bytes()[table.offset:][:table.size]) + table.size) % 2**64
    recording = specimens.started()
    recording.records.insert(0, chunk(recording, 1, 1, recording.pack("2I5Q20sB3xQ", 8, 1, 42, 3, 0, 0, 0, identifier,
                                                                      20, names)))
    recording.mmap2(7, APP, 0x4000, "/opt/app", device=(8, 1), inode=42, generation=3, time=3)
    recording.sample(7, APP + images.address_of(two, "two"), time=10)
    recording.write(tmp_path / "perf.data")
    variant = (int.from_bytes(identifier, "little") ^ names).to_bytes(20, "little").hex()
    for program, links, name, expected in ((one, ".build-id", images.build_id(one), "[unknown]"),
                                           (two, ".no-build-id", variant, "two")):
        entry = sonde.home / ".debug" / links / name[:2] / name[2:]
        entry.mkdir(parents=True)
        shutil.copy(program, entry / "elf")
        assert places(sonde)[0].symbol == expected


def test_the_functions_in_a_large_files_fingerprint(sonde):
    crowd = "".join(f".globl f{i}; .type f{i}, STT_FUNC; f{i}: ret; .size f{i}, 1\n" for i in range(3000))
    (sonde.directory / "crowd.s").write_text(crowd + '.section .note.GNU-stack, ""\n')
    (sonde.directory / "a.c").write_text("int main(void) {}")
    images.run("gcc", "a.c", "crowd.s", "-o", "app", cwd=sonde.directory)
    table = images.run("readelf", "-sW", sonde.directory / "app")
    total = 0
    for at, size, name in re.findall(r"(\w+) +(\w+) FUNC .* \d+ (\S+)$", table, re.MULTILINE)[-2048:]:
        mark = zlib.crc32(struct.pack("<Q", int(at, 16)))
        total += (mark if mark % 32 else zlib.crc32(name.encode())) * (2 * int(at, 16) + 1) + int(size, 0)
    sonde("record", "-N", "./app")
    part = zlib.crc32(struct.pack("<Q", total % 2**64))
    assert struct.pack("2I", 2048, part) in (sonde.directory / "perf.data").read_bytes()


def test_the_rules_of_a_fingerprint(sonde, compile):
    """Recordings hold fingerprints, so these rules may never change. binutils reads the file here."""
    program = compile("busy.c", "-O2 -g -static")
    data, sections = program.read_bytes(), images.sections(program)

    def crc(*numbers):
        return zlib.crc32(struct.pack(f"<{len(numbers)}Q", *numbers))

    def contents(section):
        whole, step = data[section.offset:][:section.size], max(section.size // 8, 16384)
        return zlib.crc32(b"".join(whole[i * step:][:16384] for i in range(8)), crc(section.size))

    placed = [section for name, section in sections.items() if "X" in section.flags or name == ".rodata"]
    tables = [sections[name] for name in (".gnu.hash", ".eh_frame_hdr") if name in sections]
    functions = re.findall(r"(\w+) +(\w+) FUNC .* \d+ (\S+)$", images.run("readelf", "-sW", program), re.MULTILINE)
    total = sum(zlib.crc32(name.encode()[:255]) * (2 * int(at, 16) + 1) + int(size, 0) for at, size, name in functions)
    parts = (sum(crc(s.address, s.size) for s in placed), sum(crc(s.address, s.offset) for s in placed),
             sum(map(contents, placed + tables)), contents(sections[".debug_line"]), len(functions), crc(total % 2**64))
    sonde("record", "-N", program, 20)
    assert struct.pack("6I", *(part % 2**32 for part in parts)) in (sonde.directory / "perf.data").read_bytes()
