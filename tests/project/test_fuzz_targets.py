"""Each fuzz target takes its seeds, prefixes of them and seeded corruptions. fuzz/run does the real fuzzing."""
import random

import pytest

from helpers import fuzz_seeds, support
from helpers.corruption import corrupt

pytestmark = pytest.mark.damage
FUZZ = support.BUILD / "fuzz" / "fuzz"
# With the number of changed inputs, which is lower where an input runs a whole command.
TARGETS = {"archive": 30, "dwarf": 100, "elf": 100, "event": 200, "expression": 500, "jitdump": 30, "kallsyms": 200,
           "perf_map": 30, "recording": 60, "runtime": 300, "source_map": 300, "unwind": 500}


def test_every_target_is_listed(tmp_path):
    assert support.Runner([FUZZ], tmp_path, tmp_path / "home")(status=2).stdout.split() == list(TARGETS)


@pytest.mark.skipif(not support.is_sanitized(), reason="runs in the asan stage, which sees more")
@pytest.mark.parametrize("target", TARGETS)
def test_seeds_and_changes_to_them(tmp_path, compile, target):
    paths = fuzz_seeds.make(tmp_path, target, compile)
    seeds = [path.read_bytes() for path in paths]
    chance = random.Random(1)
    for number in range(TARGETS[target]):
        seed = chance.choice(seeds)
        paths.append(tmp_path / "seeds" / f"changed-{number}")
        paths[-1].write_bytes(corrupt(seed, chance) if number % 4 else seed[:chance.randrange(len(seed))])
    result = support.Runner([FUZZ], tmp_path, tmp_path / "home")(f"--target={target}", *paths)
    assert result.stderr.count(f"running {tmp_path}") == len(paths)
