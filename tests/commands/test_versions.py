"""What a newer sonde wrote is skipped aloud, and an older one's cache is still found. test_archive has archives."""
import re
import shutil

import pytest

import fuzz_seeds
import images
import jit_chunks
import specimens
import support
from fuzz_seeds import JIT, NAMES
from jitdump import DEBUG_INFO, Jitdump
from perfdata import Record, padded
from profiles import places
from specimens import APP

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
    recording.write(sonde.folder / "perf.data")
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
    """Caches and archives hold these names, so the rule in docs/compatibility.md may never change."""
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
