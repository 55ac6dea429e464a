"""`mem --layout` on constructed samples of real programs, whose compilers are the judges of their layouts."""
import copy
import random
import re
import subprocess

import pytest

from helpers.layouts import LOAD, STORE, Program, build_go, findings, layouts, members, output_of

BUILDS = {
    "gcc": ("layouts/shapes.c", "-g -no-pie", "gcc"),
    "gcc, DWARF 2": ("layouts/shapes.c", "-gdwarf-2 -no-pie", "gcc"),
    "clang": ("layouts/shapes.c", "-g -no-pie -Wno-gnu", "clang"),
    "g++": ("layouts/classes.cpp", "-g -no-pie -std=c++20", "g++"),
    "clang++": ("layouts/classes.cpp", "-g -no-pie -std=c++20", "clang++"),
    "gfortran": ("layouts/bounds.f90", "-g -no-pie", "gfortran"),
    "rustc": ("layouts/reordered.rs", "-g -C relocation-model=static", "rustc"),
}


@pytest.fixture(scope="module")
def build(compile, tmp_path_factory):
    programs = {}

    def built(name="gcc"):
        if name not in programs:
            programs[name] = Program(build_go(tmp_path_factory, "structs") if name == "go" else
                                     compile(*BUILDS[name]))
        return programs[name]
    return built


def read_every_byte(sonde, program):
    account = program.account()
    program.record(sonde.directory, [(address + byte, LOAD) for address, size, _ in account.values()
                                     for byte in range(size)])
    return account, layouts(sonde)


def bits(member):
    return 8 * member["offset"] + member.get("bit_offset", 0), member.get("bit_size", 8 * member["size"])


def outline(layout, depth=0):
    return [(member.get("name") or member["kind"], member["offset"], member["size"])
            for member in layout["members"] if member["depth"] == depth]


@pytest.mark.parametrize("compiler", [*BUILDS, "go"])
def test_members_lie_where_the_compiler_says(sonde, build, compiler):
    account, found = read_every_byte(sonde, build(compiler))
    assert account
    for name, (address, size, wanted) in account.items():
        layout = found[name]
        assert (layout["size"], layout["samples"], layout["start"]) == (size, size, address % 64)
        assert {path: bits(members(layout)[path]) for path in wanted} == wanted
        assert all(member["reads"] == member["size"] for member in layout["members"] if "reads" in member)
        if name != "Event":
            own = [bits(member) for member in layout["members"] if not member["depth"]]
            assert [first for first, _ in own] + [8 * size] == [0] + [first + count for first, count in own]
    assert max(map(len, sonde("mem", "--layout", "--percent-limit", 0).stdout.splitlines())) <= 120


def test_holes_and_padding_are_those_that_gdb_sees(sonde, build):
    program = build()
    mixed = read_every_byte(sonde, program)[1]["mixed"]
    theirs = subprocess.run(["gdb", "-nx", "-batch", "-ex", "ptype /o struct mixed", program.path], text=True,
                            capture_output=True, check=True).stdout
    assert [(str(member.get("bit_size", member["size"])), "bit" if "bit_size" in member else "byte", member["kind"])
            for member in mixed["members"] if "samples" not in member] == re.findall(r"XXX +(\d+)-(\w+) (\w+)", theirs)
    assert (mixed["hole_bytes"], mixed["padding_bytes"]) == (7 + 4 + 4, 15)
    assert {path for path, member in members(mixed).items() if member.get("ambiguous")} == {
        "ready", "mode", "wide", "number", "text"}


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_bases_and_vtable_pointers(sonde, build, compiler):
    found = read_every_byte(sonde, build(compiler))[1]
    assert outline(found["Polygon"])[:4] == [("base", 0, 12), ("hole", 12, 4), ("base", 16, 33), ("hole", 49, 1)]
    assert [member["kind"] for member in found["Polygon"]["members"][:3]] == ["base", "vtable-pointer", "field"]
    assert outline(found["Branch"]) == [("_vptr", 0, 8), ("own", 8, 4), ("virtual-bases", 12, 28)]
    assert found["Branch"]["padding_bytes"] == 0


def test_an_enum_of_rust_has_a_tag_and_variants(sonde, build):
    event = read_every_byte(sonde, build("rustc"))[1]["Event"]
    assert [(member["kind"], member.get("name")) for member in event["members"] if not member["depth"]] == [
        ("tag", None), ("variant", "Quit"), ("variant", "Key"), ("variant", "Move")]


def test_a_flexible_array_takes_what_lies_past_the_struct(sonde, build):
    program = build()
    program.record(sonde.directory, [(program.symbols["the_message"] + byte, LOAD) for byte in (0, 4, 30)])
    assert [(member["name"], member["reads"], member.get("flexible"))
            for member in layouts(sonde)["message"]["members"]] == [("length", 1, None), ("text", 2, True)]


def test_shares_are_of_reads_and_of_writes_and_a_wide_access_counts_for_each_field(sonde, build):
    program = build()
    server = program.symbols["servers"]
    program.record(sonde.directory, [(server, LOAD)] * 3 + [(server + 8, LOAD), (server + 8, STORE),
                                                            (server + 16, STORE, 0, "wide_store")], is_exact=True)
    assert re.findall(r"^ +([\d.% ]+?)  ([a-z]+) +long", sonde("mem", "--layout").stdout, re.MULTILINE) == [
        ("75.0%               40       0       8", "limit"), ("25.0%   50.0%       40       8       8", "served"),
        ("50.0%               16       8", "head"), ("50.0%               24       8", "tail")]


def test_a_long_struct_folds_its_cold_members(sonde, build):
    program = build()
    address, _, wanted = program.account()["large"]
    program.record(sonde.directory, [(address + wanted[name][0] // 8, LOAD) for name in ("a19", "b45")] * 100 +
                   [(address, LOAD)])
    text = sonde("mem", "--layout").stdout
    assert re.findall(r"\.\.\. (\d+) members, (\w+) to (\w{3})", text) == [
        ("19", "a00", "a18"), ("125", "a20", "b44"), ("155", "b46", "a_m")]
    assert re.search(r"0\.5% .* \.\.\. 19 members", text) and len(text.splitlines()) < 25
    assert len(re.findall(r" [abc]\d\d ", sonde("mem", "--data-type", "large").stdout)) == 300


def scan(program, array, size, offsets, count=1024, start=0):
    return [(program.symbols[array] + start + size * index + offset, LOAD)
            for index in range(count) for offset in offsets]


@pytest.mark.parametrize("compiler, name, words", [
    ("gcc", "record", "Declare `key` and `hits` one after the other, where the first of them is now."),
    ("g++", "Record", "Declare `key` and `hits` one after the other"),
    ("rustc", "Record", "#[repr(C)]"),
    ("go", "record", "Declare `key` and `hits` one after the other"),
])
def test_hot_fields_on_different_lines(sonde, build, compiler, name, words):
    program = build(compiler)
    program.record(sonde.directory, scan(program, "records", 256, (0, 128)))
    layout = layouts(sonde)[name]
    assert findings(layout) == [("scattered", ["key", "hits"], [])]
    [finding] = layout["findings"]
    assert (finding["lines"], finding["lines_if_moved"], "lines_if_aligned" in finding) == (2, 1, False)
    assert words in finding["advice"]


def test_no_advice_on_hot_fields_without_evidence(sonde, build):
    program = build()
    apart = [(address, source, 0, "print_bits" if address % 256 else "main")
             for address, source in scan(program, "records", 256, (0, 128))]
    for accesses in (scan(program, "records", 256, (0, 128), 40), scan(program, "records", 256, (0, 128), 8) * 128,
                     scan(program, "records", 256, (0,)) + scan(program, "records", 256, (128,), 25), apart):
        program.record(sonde.directory, accesses)
        assert layouts(sonde)["record"]["findings"] == []


def test_a_field_that_comes_along_with_a_hot_one_is_moved_too(sonde, build):
    program = build()
    program.record(sonde.directory, scan(program, "sessions", 256, (0, 128)) +
                   scan(program, "sessions", 256, (136,), 3))
    assert findings(layouts(sonde)["session"]) == [("scattered", ["key", "hits", "misses"], [])]


def test_a_written_field_is_hot_with_few_samples(sonde, build):
    program = build()
    stores = [(address, STORE) for address, _ in scan(program, "sessions", 256, (248,), 12)]
    program.record(sonde.directory, scan(program, "sessions", 256, (0, 128)) + stores)
    assert findings(layouts(sonde)["session"]) == [("scattered", ["key", "hits", "used_at"], [])]


def test_lines_are_counted_from_where_the_objects_start(sonde, build):
    program = build()
    program.record(sonde.directory, scan(program, "shifted", 64, (0, 8), start=48))
    assert (layouts(sonde)["pair"]["start"], layouts(sonde)["pair"]["findings"]) == (48, [])
    program.record(sonde.directory, scan(program, "shifted", 64, (0, 8, 16), start=48))
    pair = layouts(sonde)["pair"]
    assert [member["cache_line"] for member in pair["members"]] == [0, 0, 1, 1]
    [finding] = pair["findings"]
    assert (finding["kind"], finding["lines"], finding["lines_if_aligned"]) == ("straddling", 2, 1)
    assert re.search(r"middle +long int\n +-- line 1 -+\n.* right ", sonde("mem", "--data-type", "pair").stdout)


def test_holes_in_many_objects(sonde, build):
    program = build()
    program.record(sonde.directory, scan(program, "holeys", 40, (8,)))
    [finding] = layouts(sonde)["holey"]["findings"]
    assert (finding["kind"], finding["size_if_reordered"]) == ("holes", 24)


@pytest.mark.parametrize("compiler, name, words", [
    ("gcc", "server", "anonymous struct, with alignas(64)"), ("g++", "Server", "`struct alignas(64)`"),
    ("rustc", "Server", "#[repr(align(64))]"), ("go", "server", "`_ [64]byte` before and after it")])
def test_a_written_field_beside_one_that_is_read(sonde, build, compiler, name, words):
    program = build(compiler)
    server = program.symbols["servers"]
    program.record(sonde.directory, [(server + 8, STORE, 0), (server, LOAD, 1)] * 200)
    layout = layouts(sonde)[name]
    assert findings(layout) == [("written-beside-read", ["served"], ["limit"])]
    assert words in layout["findings"][0]["advice"]


def test_no_advice_on_sharing_without_evidence(sonde, build):
    program = build()
    server = program.symbols["servers"]
    write, read = (server + 8, STORE, 0), (server, LOAD, 1)
    for accesses in ([write, read] * 20, [write] * 200 + [read] * 200, [write, (server, LOAD, 0)] * 200,
                     [write, (server, LOAD, 0), (server + 72, STORE, 1), (server + 64, LOAD, 1)] * 200,
                     [write, (server + 8, STORE, 1)] * 200):
        program.record(sonde.directory, accesses)
        assert layouts(sonde)["server"]["findings"] == []


def test_threads_that_write_their_own_fields_or_objects(sonde, build):
    program = build()
    server, slot = program.symbols["servers"], program.symbols["slots"]
    program.record(sonde.directory, [(server + 16, STORE, 0), (server + 24, STORE, 1), (slot, STORE, 0),
                                     (slot + 8, STORE, 1)] * 200)
    assert {name: findings(layout) for name, layout in layouts(sonde).items()} == {
        "server": [("written-by-different-threads", ["head", "tail"], [])],
        "slot": [("neighbouring-objects", ["count"], [])]}


def test_choosing_a_type_and_bad_flags(sonde, build):
    program = build()
    program.record(sonde.directory, [(program.symbols["servers"], LOAD), (program.symbols["slots"], LOAD)])
    for name in "slot", "struct slot", "app::slot":
        assert list(layouts(sonde, "--data-type", name)) == ["slot"]
    for name in "slo", "":
        assert "the busiest types are server, slot" in sonde("mem", "--data-type", name, status=1).stderr
    for flags, words in ((["-s", "object"], "--layout replaces"), (["--where", "tid=7"], "--where cannot narrow"),
                         (["--format", "csv"], "json"), (["-i", "perf.data", "perf.data"], "reads one recording")):
        assert words in sonde("mem", "--layout", *flags, status=2).stderr
    assert "sonde mem --layout" in sonde("mem").stdout


def test_a_program_without_debug_information_is_told_so(sonde, compile):
    program = Program(compile("layouts/shapes.c", "-no-pie"))
    program.record(sonde.directory, [(program.symbols["servers"], LOAD)])
    assert layouts(sonde) == {} and "build with -g" in sonde("mem", "--layout").stdout
    assert "--layout" not in sonde("mem").stdout


def test_names_stay_text(sonde, build):
    program = copy.copy(build())
    content = program.path.read_bytes()
    program.path = sonde.directory / "odd"
    program.path.write_bytes(content.replace(b"served\0", b"\033[2J\n\xff\0")
                             .replace(b"server\0", b"s\033]0;\r\0"))
    server = program.symbols["servers"]
    program.record(sonde.directory, [(server + 8, STORE, 0), (server, LOAD, 1)] * 200)
    text = sonde("mem", "--layout").stdout
    assert text.count(r"\x1b[2J\x0a\xff") == 3 and r"1. s\x1b]0;\x0d:" in text
    assert "\033" not in text + sonde("mem", "--data-type", "none", status=1).stderr


@pytest.mark.damage
@pytest.mark.parametrize("compiler, rounds", [("gcc", 8), *(pytest.param(name, 150, marks=pytest.mark.long)
                                                            for name in ("gcc", "clang++", "rustc"))])
def test_damaged_types_do_no_harm(sonde, build, compiler, rounds):
    program = copy.copy(build(compiler))
    content, account = program.path.read_bytes(), program.account()
    start, size = (int(number, 16) for number in re.search(
        r"\.debug_info +\w+ +\w+ (\w+) (\w+)", output_of("readelf", "-SW", program.path)).groups())
    program.path = sonde.directory / "damaged"
    program.record(sonde.directory, [(address + byte, LOAD) for address, length, _ in account.values()
                                     for byte in range(min(length, 200))] +
                   scan(program, "records", 256, (0, 128), 300))
    shown = 0
    for seed in range(rounds):
        chance, damaged = random.Random(seed), bytearray(content)
        for _ in range(2):
            damaged[start + chance.randrange(32, min(size, 20_000))] = chance.choice([0, 1, 8, 0x7f, 0xff])
        program.path.write_bytes(damaged)
        (sonde.directory / "perf.data").touch()  # a binary that is newer is not read
        shown += "Offset" in sonde("mem", "--layout", "--percent-limit", 0).stdout
    assert shown
