"""top on a whole machine, which is a guest's."""
import re

import pytest

import guest
import support

pytestmark = pytest.mark.long


def test_without_a_target_top_watches_the_machine(compile, tmp_path):
    machine = guest.Guest(guest.X86_64).install(support.SONDE, compile("busy.c"))
    done = machine.steps({
        "machine": "busy 100000 >/dev/null & first=$!\n"
                   "(sleep 4; exec dd if=/dev/zero of=/dev/null bs=1M) & second=$!\n"
                   "sonde top -z -d 1 -F 200 -E 5 -s comm,dso,sym --max-growth 0 --duration 12; kill $first $second",
        "denied": "su nobody -c 'sonde top --duration 1'"}, tmp_path)
    tables = done["machine"].stdout
    assert done["machine"].returncode == 0, done["machine"].stderr
    assert "s of the whole machine" in tables
    for part in tables[:len(tables) // 2], tables[len(tables) // 2:]:
        assert re.search(r"busy +busy +\[\.\] burn", part), tables
    assert re.search(r"dd +\[kernel.kallsyms\] +\[k\] [a-z_]{4}", tables[len(tables) // 2:]), tables
    assert done["denied"].returncode == 1 and "perf_event_paranoid" in done["denied"].stderr
