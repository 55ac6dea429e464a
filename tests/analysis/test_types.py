"""The type and field of memory outside the globals, by hardware samples that are made for chosen instructions."""
import json
import random
import re
import shutil

import pytest

from devkit import perfdata
from devkit.perfdata import Flag
from helpers import images, support
from helpers.stepped_accesses import STORE, hardware_event, recording_of

SOURCES = support.PROGRAMS / "types"
HEAP = 0x7f0000000000
CROSS = "aarch64-linux-gnu-gcc"
WRITES = {"x86_64": r"mov[a-z]*\t.*, [^,]*\(.*\)$", "aarch64": r"st[a-z]*\t"}


def library(compile, source, flags, compiler):
    flags += "" if "clang" in compiler else " -fno-ipa-icf"
    defining = [compile(f"types/{source}", f"{flags} -g -fPIC -c -DDEFINES", compiler)] if source.endswith("cc") else []
    return compile(f"types/{source}", [*flags.split(), "-g", "-fPIC", "-shared", *defining], compiler)


def stores_by_line(program, arch):
    """The stores in the functions of the cases, with each line that they are part of."""
    listing = images.run("llvm-objdump", "-d", "--no-show-raw-insn", program)
    listing = re.sub(r"\s*# .*", "", listing)
    stores = [int(address, 16) for function in listing.split("\n\n") if "case_" in function.partition("\n")[0]
              for address in re.findall(rf"^ *(\w+):\s+{WRITES[arch]}", function, re.MULTILINE)]
    places = images.run("llvm-symbolizer", "-e", program, input=images.lines_of(stores)).strip().split("\n\n")
    return [(int(line), store) for store, frames in zip(stores, places)
            for line in re.findall(r"cases\.cc?:(\d+)", frames)]


def last_stores(program, source, arch="x86_64"):
    """For each line with a comment: what that says, and the line's last store."""
    stores = dict(stores_by_line(program, arch))
    return [(found[1], stores[number]) for number, line in enumerate((SOURCES / source).read_text().splitlines(), 1)
            if (found := re.search(r"; (?:} )?/\* (.*) \*/$", line))]


def record(sonde, program, addresses, arch="x86_64", event=None):
    recording = recording_of(program, event or hardware_event(), arch)
    recording.mmap2(7, HEAP, 1 << 20, "[heap]", prot="rw-")
    for number, address in enumerate(addresses):
        recording.sample(7, address, time=number + 1, tid=100 + number, misc=perfdata.USER, addr=HEAP + 64 * number,
                         data_src=STORE)
    recording.write(sonde.directory / "perf.data")


def answer_of(sonde, *flags, command="mem"):
    return json.loads(sonde(command, "--format", "json", *flags).stdout)


@pytest.mark.parametrize("source, compiler, flags", [
    ("cases.c", "gcc", "-O2"), ("cases.c", "clang", "-O0"), ("cases.c", CROSS, "-O2"),
    *(pytest.param(*case, marks=pytest.mark.long) for case in [
        ("cases.c", "gcc", "-O0"), ("cases.c", "gcc", "-O1 -gdwarf-4"), ("cases.c", "clang", "-O2"),
        ("cases.c", CROSS, "-O0"), ("cases.cc", "g++", "-O2"), ("cases.cc", "clang++", "-O2"),
        ("cases.cc", "g++", "-O3 -fdebug-types-section")])])
def test_each_way_to_a_field_and_each_reason_for_none(sonde, compile, source, compiler, flags):
    arch = "aarch64" if compiler == CROSS else "x86_64"
    program = library(compile, source, flags, compiler)
    cases = last_stores(program, source, arch)
    record(sonde, program, [address for _, address in cases], arch)
    fields = {row["tid"] - 100: row.get("field") for row in answer_of(sonde, "-s", "tid,object")["rows"]}
    found = [fields[number] or "no " + "".join(answer_of(sonde, "--tid", 100 + number)["untyped"])
             for number in range(len(cases))]
    assert len(cases) >= 9 and found == [wanted for wanted, _ in cases]


@pytest.fixture
def orders(sonde, compile):
    """Three stores to order.price from two functions, one to point.y, and one through a pointer to void."""
    program = library(compile, "cases.c", "-O2", "gcc")
    cases = last_stores(program, "cases.c")
    prices = [address for wanted, address in cases if wanted == "order.price"]
    addresses = [prices[0], prices[0], prices[1], *(next(address for name, address in cases if name == wanted)
                                                    for wanted in ("point.y", "no untyped-pointer"))]
    record(sonde, program, addresses)
    return program, addresses


def test_default_rows_and_the_count_of_unknowns(sonde, orders):
    answer = answer_of(sonde)
    assert (answer["typed"], answer["untyped"]) == (4, {"untyped-pointer": 1})
    assert [(row["samples"], row["kind"], row.get("data_type"), row.get("field"), row.get("type"), row["symbol"])
            for row in answer["rows"]] == [
        (2, "heap", "order", "order.price", "double", "case_member"),
        (1, "heap", "order", "order.price", "double", "case_element"),
        (1, "heap", "point", "point.y", "int", "case_loaded"), (1, "heap", None, None, None, "case_void")]
    text = sonde("mem").stdout
    assert re.search(r"40\.00% +2 .* order\.price \(\[heap\] of process 7\) +case_member", text)
    assert "5, of which 4 (80.0%) have a type and field\n#        1 went through a pointer to void or to bytes" in text


def test_type_and_field_are_keys_of_every_command(sonde, orders):
    for key, name, wanted in ("type", "data_type", ["order", "point"]), ("field", "field", ["order.price", "point.y"]):
        expected = {wanted[0]: 3, wanted[1]: 1, None: 1}
        assert {row.get(name): row["samples"] for row in answer_of(sonde, "-s", key)["rows"]} == expected
        [event] = answer_of(sonde, "-s", key, command="report")["events"]
        assert {row.get(name): row["self_samples"] for row in event["rows"]} == expected
        assert re.search(rf"60\.00% +{wanted[0]}", sonde("report", "--stdio", "-s", key).stdout)
    assert [row["symbol"] for row in answer_of(sonde, "--where", "field == point.y")["rows"]] == ["case_loaded"]
    shutil.copy(sonde.directory / "perf.data", sonde.directory / "copy.data")
    twice = answer_of(sonde, "-s", "field", "-i", "perf.data", "-i", "copy.data")
    assert [row["samples"] for row in twice["rows"]] == [6, 2, 2] and twice["typed"] == 8


def test_an_address_that_held_two_types_has_no_field(sonde, orders):
    program, addresses = orders
    recording = recording_of(program, hardware_event(), "x86_64")
    for time, (instruction, offset) in enumerate([(4, 0), (0, 0), (0, 64), (3, 64)], 1):
        recording.sample(7, addresses[instruction], time=time, misc=perfdata.USER, addr=HEAP + offset, data_src=STORE)
    recording.write(sonde.directory / "perf.data")
    assert [(row["samples"], row.get("field")) for row in answer_of(sonde, "-s", "address")["rows"]] == [
        (2, "order.price"), (2, None)]


def test_an_event_with_skid_gets_no_types(sonde, orders):
    record(sonde, *orders, event=hardware_event(Flag.PRECISE_FIRST))
    assert answer_of(sonde)["untyped"] == {"inexact-instruction": 5}


@pytest.mark.parametrize("flags", ["-g0", "-g1"])
def test_the_binary_that_lacks_debug_information_is_named(sonde, compile, flags):
    program = compile("types/cases.c", f"-O2 {flags} -fPIC -shared")
    record(sonde, program, [images.address_of(program, "case_bare")])
    assert "1 came from code without debug information on variables; build cases with -g" in sonde("mem").stdout


@pytest.mark.damage
@pytest.mark.parametrize("section", [".debug_info", ".debug_loclists", ".text"])
def test_damaged_code_and_dwarf_leave_every_access_counted(sonde, orders, section):
    program, choice = orders[0], random.Random(section)
    place, text = images.sections(program)[section], images.sections(program)[".text"]
    for _ in range(3):
        contents = bytearray(program.read_bytes())
        for _ in range(choice.choice([2, 8, 40])):
            contents[place.offset + choice.randrange(place.size)] = choice.choice([0, 255, choice.randrange(256)])
        (sonde.directory / "damaged").write_bytes(contents)
        record(sonde, sonde.directory / "damaged", range(text.address, text.address + text.size))
        answer = answer_of(sonde)
        assert answer["typed"] + sum(answer["untyped"].values()) == text.size
