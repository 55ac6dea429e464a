"""A flame graph in SVG stays small, and what it has no room for is merged, counted and said."""
import json
import random
import re
from collections import Counter
from xml.etree import ElementTree

import pytest

from helpers.exports import SVG, folded, svg_boxes
from helpers.named_stacks import NamedStacks


@pytest.fixture(scope="module")
def bushy(tmp_path_factory):
    """Two runs with 40,000 nodes. In the second, `leaf` is slower under each of many narrow callers."""
    paths = [tmp_path_factory.mktemp("bushy") / name for name in ("a.data", "b.data")]
    for path, leaves in zip(paths, (1, 3)):
        stacks, choose = NamedStacks(path), random.Random(1)
        for number in range(1200):
            stack = ["main", *(f"step_{choose.randrange(3)}" for _ in range(40))]
            stacks.add([*stack, f"work_{number % 12}"], 4).add([*stack, "leaf"], leaves)
        stacks.write()
    return paths


def tips_by_stack(text):
    """Each box's tooltip, by the names of the boxes that lie above it. The picture's geometry alone gives those."""
    rows, tips = {}, {}
    for (name, tip, *_), group in zip(svg_boxes(text), ElementTree.fromstring(text).iter(SVG + "g")):
        x, y, width = (float(group.find(SVG + "rect").get(key)) for key in ("x", "y", "width"))
        stack = ()
        if y - 17 in rows:
            left, right, above = rows[y - 17]
            assert left - 0.02 <= x and x + width <= right + 0.02
            stack = (*above, name)
        rows[y] = x, x + min(width + 0.8, width * 1.25) + 0.02, stack
        assert stack not in tips
        tips[stack] = tip
    return tips


@pytest.mark.parametrize("flags, limit", [([], 1_000_000), (["--max-size", "40K"], 40 << 10)])
def test_every_box_and_every_merged_one_has_the_samples_of_its_stacks(sonde, bushy, flags, limit):
    totals, callees = Counter(), {}
    for stack, count in folded(sonde("export", "-i", bushy[0], "--format", "folded").stdout).items():
        totals[()] += count
        for depth in range(len(stack)):
            totals[stack[:depth + 1]] += count
            callees.setdefault(stack[:depth], set()).add(stack[:depth + 1])
    text = sonde("export", "-i", bushy[0], "--format", "svg", "-o", "-", *flags).stdout
    assert 0.8 * limit < len(text.encode()) <= limit
    samples = {stack: int(tip.split()[0]) for stack, tip in tips_by_stack(text).items()}
    drawn = {stack for stack in samples if stack in totals}
    expected = {stack: totals[stack] for stack in drawn}
    for stack in drawn:
        if rest := callees.get(stack, set()) - drawn:
            expected[(*stack, f"[{len(rest)} more]")] = sum(totals[each] for each in rest)
    assert samples == expected
    assert f"{len(totals) - len(drawn)} of {len(totals)} boxes are merged" in text and "--max-size" in text
    assert {stack for stack, count in totals.items() if count >= 0.05 * totals[()]} <= drawn


def test_a_deep_recursion_and_long_names_leave_room_for_the_rest(sonde):
    name = f"app::Cache<{'std::pair<int, long>, ' * 400}int>::find"
    stacks = NamedStacks(sonde.directory / "perf.data").add(["main", *[name] * 3000], 90)
    stacks.add(["main", "x" * 9000, "narrow"], 10).write()
    text = sonde("export", "--format", "svg", "-o", "-", "--max-size", "200K").stdout
    assert len(text.encode()) <= 200 << 10
    assert {box[0] for box in svg_boxes(text)} == {
        "cpu-clock", "app", "main", "app::Cache<>::find", "[1 more]", "x" * 119 + "…", "narrow"}


def test_boxes_too_narrow_to_see_are_counted(sonde):
    stacks = NamedStacks(sonde.directory / "perf.data").add(["main", "hot"], 20_000)
    stacks.add(["main", "a", "b"]).add(["main", "c"]).write()
    text = sonde("export", "--format", "svg", "-o", "-").stdout
    assert tips_by_stack(text)["app", "main", "[2 more]"].startswith("2 samples")
    assert "3 of 7 boxes are merged" in text and "--max-size" not in text


def test_a_change_in_merged_boxes_colours_them(sonde, bushy):
    rows = json.loads(sonde("diff", *bushy, "--format", "json").stdout)["functions"]
    assert [row["symbol"] for row in rows if row["verdict"] == "slower"] == ["leaf"]
    text = sonde("diff", *bushy, "--format", "svg").stdout
    assert len(text.encode()) <= 1_000_000
    merged = [(tip, bytes.fromhex(fill[1:])) for name, tip, _, fill in svg_boxes(text) if name.endswith(" more]")]
    assert len(merged) > 500 and all(red > blue + 10 and tip.endswith("+40.0%") for tip, (red, _, blue) in merged)
    assert re.search(r"\d+ of \d+ boxes are merged", text)
