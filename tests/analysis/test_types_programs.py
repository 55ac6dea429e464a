"""Types and fields on programs that really run: false sharing on the heap of each language, Redis and SQLite."""
import json
import os
import subprocess

import pytest

from helpers import images, runtimes, support

needs_two = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="contention takes two CPUs")
DECODED = ("--source", "decoded", "--format", "json")
MIN_TYPED = 0.6


def worst_line(sonde, *command):
    line = json.loads(sonde("sharing", *DECODED, "--", *command).stdout)["lines"][0]
    assert line["verdict"] == "false-sharing"
    return line


def written_fields(line):
    return [field for _, field in sorted({(access["offset"], access.get("field")) for access in line["accesses"]
                                          if access["atomic"]})]


@needs_two
@pytest.mark.parametrize("what, fields, advice", [
    ("elements", ["worker.hits"] * 2, "Each thread has its own worker, but one takes 16 bytes"),
    ("fields", ["queue.head", "queue.tail"], "Put queue.head and queue.tail on separate cache lines"),
    pytest.param("numbers", ["queue.counts[]"] * 2, "Put the threads' elements of queue.counts[] on separate",
                 marks=pytest.mark.long),
])
def test_false_sharing_in_memory_from_malloc(sonde, compile, what, fields, advice):
    line = worst_line(sonde, compile("types/neighbours.c"), what)
    assert written_fields(line) == fields and line["advice"].startswith(advice) and "aligned_alloc" in line["advice"]
    if what == "elements":
        assert [(field["name"], field["type"], field["offset"], field["size"]) for field in line["fields"]] == [
            ("worker.id", "long int", 0, 8), ("worker.hits", "atomic_long", 8, 8),
            ("worker.id", "long int", 16, 8), ("worker.hits", "atomic_long", 24, 8)]
        assert "worker in [heap]" in sonde("sharing").stdout


@needs_two
def test_sharing_says_why_a_line_has_no_fields(sonde, compile):
    line = worst_line(sonde, compile("types/neighbours.c", "-O2"), "fields")
    assert written_fields(line) == [None] * 2 and line["untyped"] == "no-debug-info"
    assert "on variables; build neighbours with -g" in sonde("sharing").stdout


@needs_two
@pytest.mark.parametrize("source, compiler, flags, advice", [
    ("neighbours.cc", "g++", "-O2 -g", "struct alignas(64) Worker"),
    *(pytest.param(*case, marks=pytest.mark.long) for case in [
        ("neighbours.cc", "g++", "-O0 -g", "struct alignas(64) Worker"),
        ("neighbours.cc", "clang++", "-O3 -g", "struct alignas(64) Worker"),
        ("neighbours.cc", "clang++", "-O0 -g", "struct alignas(64) Worker"),
        ("neighbours.rs", "rustc", "-g", "#[repr(align(64))] on struct Worker")]),
    ("neighbours.rs", "rustc", "-O -g", "#[repr(align(64))] on struct Worker"),
])
def test_false_sharing_in_a_vector(sonde, compile, source, compiler, flags, advice):
    line = worst_line(sonde, compile(f"types/{source}", flags, compiler))
    assert written_fields(line) == ["Worker.hits"] * 2 and line["data_type"] == "Worker" and advice in line["advice"]


@needs_two
@pytest.mark.parametrize("version", [
    "system", *(pytest.param(name, marks=pytest.mark.long) for name in ("go117", "go126"))])
def test_false_sharing_in_a_go_slice(sonde, version):
    program = sonde.directory / "neighbours"
    images.run(runtimes.find(version, "bin/go"), "build", "-o", program, support.PROGRAMS / "types" / "neighbours.go")
    line = worst_line(sonde, program)
    assert written_fields(line) == ["Worker.hits"] * 2
    assert "end struct Worker with a field `_ [64]byte`" in line["advice"]
    assert version != "go126" or line["kind"] == "anonymous"  # its heap lies above a reservation, as stacks do


def built(name):
    return support.installed_runtime(f"debug-builds/{name}")


def assert_mostly_typed(answer, *fields):
    rows = [row for row in answer["rows"] if row["kind"] in ("heap", "anonymous")]
    accesses, typed = (sum(row["samples"] for row in rows if key in row) for key in ("samples", "field"))
    print(f"{typed} of {accesses} accesses to the heap have a field")
    assert accesses >= 1000 and typed >= MIN_TYPED * accesses
    assert set(fields) <= {row.get("field") for row in rows}


@pytest.mark.long
def test_most_of_sqlites_heap_has_fields(sonde):
    result = sonde("mem", *DECODED, "--", "sh", "-c", f"exec {built('speedtest1')} --memdb --size 100 >/dev/null")
    assert_mostly_typed(json.loads(result.stdout), "VdbeOp.opcode", "PgHdr1.iKey", "BtCursor.eState")


@pytest.mark.long
def test_most_of_rediss_heap_has_fields(sonde):
    socket = sonde.directory / "socket"
    with subprocess.Popen([built("redis-server"), "--port", "0", "--unixsocket", socket, "--save", ""],
                          cwd=sonde.directory, stdout=subprocess.DEVNULL) as server:
        try:
            support.wait_until(socket.exists)
            sonde("record", "-e", "cpu-clock:u", "-d", "-I", "-p", server.pid, "--", built("redis-benchmark"), "-s",
                  socket, "-q", "-n", "100000", "-P", "32", "-r", "100000",
                  "-t", "set,get,incr,lpush,lpop,sadd,hset,zadd")
        finally:
            server.kill()
    assert_mostly_typed(json.loads(sonde("mem", *DECODED).stdout), "dictEntry.key", "dict.ht_table[][]")
