"""Programs without frame pointers, and the stacks that a recording of them must hold."""
import json
from collections import namedtuple
from pathlib import Path

NO_FRAME_POINTERS = "-O2 -g -fomit-frame-pointer -fno-builtin -fno-optimize-sibling-calls -pthread"
KNOWN = {
    "plain": "leaf work outer run_plain main _start",
    "signal": "leaf work handler interrupted run_signal main _start",
    "thread": "leaf work in_thread",
    "realigned": "leaf work run_realigned main _start",
    "context": "leaf work in_context",
    "last": "leaf work never_returns run_last main _start",
}
QUERY = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 600000) select sum(i * i % 7) from n"

Sample = namedtuple("Sample", "comm frames end")


def samples(sonde, path="perf.data"):
    """Each sample, with its frames as (symbol, file name)."""
    lines = map(json.loads, sonde("script", "-i", path, "--no-inline", "--format", "jsonl").stdout.splitlines())
    return [Sample(line["comm"], tuple((frame.get("symbol"), Path(frame.get("dso") or "").name)
                                       for frame in line["stack"]), line.get("stack_end"))
            for line in lines if "stack" in line]


def in_leaf(found, leaf="leaf", comm=None, least=20):
    chosen = [sample for sample in found
              if sample.frames and sample.frames[0][0] == leaf and comm in (None, sample.comm)]
    assert len(chosen) >= least
    return chosen


def own(sample, program="stacks"):
    return " ".join(str(symbol) for symbol, dso in sample.frames if dso == program)


def assert_known(found, phases):
    for phase in phases:
        assert {(own(sample), sample.end) for sample in in_leaf(found, comm=phase)} == {(KNOWN[phase], None)}
