"""`mem --layout` on running programs, whose objects are on the heap."""
import os
import platform

import pytest

from helpers import support
from helpers.layouts import build_go, findings, layouts

pytestmark = [pytest.mark.long, pytest.mark.skipif(platform.machine() != "x86_64", reason="decodes x86-64")]
CPUS = sorted(os.sched_getaffinity(0))[:2]
needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")


def test_the_example_is_told_to_gather_its_hot_fields(sonde, compile):
    order = layouts(sonde, "--", compile(support.ROOT / "examples/orders.c"), 3000)["order"]
    [(kind, fields, _)] = findings(order)
    assert kind == "scattered" and 3 <= len(fields) and set(fields) <= {
        "limit_price", "remaining", "instrument", "exposure"}
    # 312 bytes apart, the objects start at every multiple of 8.
    assert [start["byte"] for start in order["starts"]] == list(range(0, 64, 8)) and "start" not in order
    assert "aligned_alloc(64" in order["findings"][0]["advice"]


@pytest.mark.alone
@needs_two_cpus
@pytest.mark.parametrize("language", ["c", "c++", "rust", "go"])
def test_a_counter_beside_a_limit(sonde, compile, tmp_path_factory, language):
    program = (build_go(tmp_path_factory, "served") if language == "go" else
               compile("layouts/served.rs", "-O -g", "rustc") if language == "rust" else
               compile("layouts/served.c", "-O2 -g -pthread", "gcc" if language == "c" else "g++"))
    server = layouts(sonde, "--freq", 10000, "--", program, *CPUS)["Server" if language == "rust" else "server"]
    assert (server["language"], findings(server)) == (language, [("written-beside-read", ["served"], ["limit"])])


@pytest.mark.alone
@needs_two_cpus
def test_following_the_advice_ends_the_finding(sonde, compile):
    server = layouts(sonde, "--", compile("layouts/served.c", "-O2 -g -pthread -DADVISED"), *CPUS)["server"]
    assert (server["size"], server["findings"]) == (128, []) and server["writes"] > 100
