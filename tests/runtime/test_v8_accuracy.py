"""V8's frames against independent judges. All of it is for the long stage."""
import bisect
import json
import math
import re
import shutil
import subprocess
from collections import Counter, defaultdict

import pytest

from helpers import managed
from helpers.node import BUILDS, PROGRAMS, functions, is_unverified, program

pytestmark = [pytest.mark.once, pytest.mark.long]
PACKAGES = "eslint@8.57.1", "typescript@5.4.5", "rxjs@7.8.1"
TOOLS = {
    "eslint": ("eslint/bin/eslint.js", "--no-eslintrc", "--no-ignore", "--no-inline-config", "--config", "all.json",
               "--output-file", "findings", "input"),
    "tsc": ("typescript/lib/tsc.js", "--noEmit", "--strict", "--target", "es2020", "--moduleResolution", "node",
            "--typeRoots", ".", "source/index.ts"),
}


@pytest.fixture(scope="module", params=BUILDS)
def node(request):
    return program(request.param)


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    directory = tmp_path_factory.mktemp("packages")
    subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--prefix", directory, *PACKAGES],
                   check=True)
    return directory / "node_modules"


def own_function(name, script, line):
    return (name, script.removeprefix("file://"), line) if "node_modules" in script else None


def innermost_by_v8(profile):
    """Counts each sample for its innermost function of the program. V8 gives no stack to the collector's."""
    nodes = {node["id"]: node for node in profile["nodes"]}
    parents = {child: node["id"] for node in profile["nodes"] for child in node.get("children", ())}
    counts = Counter()
    for number, count in Counter(profile["samples"]).items():
        if nodes[number]["callFrame"]["functionName"] in ("(idle)", "(garbage collector)"):
            continue
        found = None
        while number and not found:
            frame = nodes[number]["callFrame"]
            found = own_function(frame["functionName"], frame["url"], frame["lineNumber"] + 1)
            number = parents.get(number)
        counts[found] += count
    return counts


def innermost_by_sonde(samples, profile):
    """The same, for the time that V8's profiler ran, and without that profiler's own signal handler."""
    counts = Counter()
    for sample in samples:
        if (sample["tid"] == sample["pid"] and profile["startTime"] <= sample["time"] / 1000 <= profile["endTime"] and
                not any(re.search("Heap::CollectGarbage|HandleProfilerSignal", frame["symbol"])
                        for frame in sample["stack"])):
            counts[next(filter(None, (own_function(frame["name"], frame["script"], int(frame["first_line"]))
                                      for frame in functions(sample))), None)] += 1
    return counts


def record_tool(sonde, node, packages, tool, *flags):
    rules = {"extends": "eslint:all", "parserOptions": {"ecmaVersion": 2022}}
    (sonde.directory / "all.json").write_text(json.dumps(rules))
    for part in "linter", "source-code", "cli-engine", "config", "eslint":
        shutil.copytree(packages / "eslint/lib" / part, sonde.directory / "input" / part)
    shutil.copytree(packages / "rxjs/src", sonde.directory / "source")
    sonde("record", "-g", "-F", managed.RATE, "-k", "CLOCK_MONOTONIC", "--", node, *flags,
          packages / TOOLS[tool][0], *TOOLS[tool][1:], status=None)
    return managed.samples_of(sonde)


@pytest.mark.parametrize("tool", TOOLS)
def test_nearly_all_samples_of_real_programs_are_read(sonde, node, packages, tool):
    main = [sample for sample in record_tool(sonde, node, packages, tool) if sample["tid"] == sample["pid"]]
    running = managed.between_first_and_last(main, functions)
    assert len(running) > 1000 and sum(map(is_unverified, running)) <= 0.02 * len(running)


@pytest.mark.alone
@pytest.mark.statistical
@pytest.mark.parametrize("tool", TOOLS)
def test_real_programs_agree_with_the_profiler_of_v8(sonde, node, packages, tool):
    """Both watch one run. V8's profiler goes by the wall clock, and finds no stack for some of its samples."""
    samples = record_tool(sonde, node, packages, tool, "--cpu-prof", "--cpu-prof-name", "v8.json")
    profile = json.loads((sonde.directory / "v8.json").read_text())
    ours, theirs = innermost_by_sonde(samples, profile), innermost_by_v8(profile)
    ours_share, theirs_share = (1 - counts.pop(None, 0) / total for counts, total in
                                ((ours, ours.total()), (theirs, theirs.total())))
    assert theirs_share - 0.03 <= ours_share <= theirs_share + 0.12
    top = {function for counts in (ours, theirs) for function, _ in counts.most_common(20)}
    scale = ours.total() / theirs.total()
    # Four standard deviations of the difference, and a quarter for the wall clock.
    apart = {function: (ours[function], scale * theirs[function]) for function in top
             if abs(ours[function] - scale * theirs[function]) >
             4 * math.sqrt(ours[function] + scale ** 2 * theirs[function]) + 0.25 * ours[function]}
    assert len(apart) <= 1, apart


def places_in_log(log):
    """For each function of the program, where V8 says that it put machine code, or moved that to."""
    places, living = defaultdict(list), {}
    for fields in (line.split(",") for line in log.splitlines()):
        if fields[0] == "code-creation":
            start, living[start] = int(fields[4], 16), (fields[6].split(" ")[0], int(fields[5]))
        elif fields[0] == "code-move" and int(fields[1], 16) in living:
            start, living[start] = int(fields[2], 16), living.pop(int(fields[1], 16))
        else:
            continue
        places[living[start][0]].append(range(start, start + living[start][1] + 1))
    return places


@pytest.mark.parametrize("flags", [("--jitless",), ("--always-sparkplug", "--stress-compaction-random")],
                         ids=["interpreted", "compiled"])
def test_functions_that_reuse_addresses_keep_their_own_names(sonde, node, flags):
    """V8's log says where each function's code was, and the program says when it ran."""
    times = [int(word) for word in sonde(
        "record", "-g", "-k", "CLOCK_MONOTONIC", "-F", "3000", "--", node, "--expose-gc", "--no-compilation-cache",
        *flags, "--log-code", "--no-log-source-code", "--no-logfile-per-isolate", "--logfile=v8.log",
        PROGRAMS / "churn.js", 20000
    ).stdout.split()]
    places = places_in_log((sonde.directory / "v8.log").read_text(errors="replace"))
    named = [(sample, frame) for sample in managed.samples_of(sonde) for frame in functions(sample)
             if re.fullmatch(r"churn\d+", frame["name"])]
    wrong = [(frame["symbol"], frame.get("ip")) for sample, frame in named
             if frame["name"] != f"churn{bisect.bisect(times, sample['time']) - 1}" or
             frame["mark"] not in ("~", None) and
             not any(int(frame["ip"], 16) in place for place in places[frame["name"]])]
    owners = Counter(place.start for name, of_name in places.items() if name.startswith("churn") for place in of_name)
    assert len(times) == 20000 and sum(count for count in owners.values() if count > 1) > 5000
    assert len(named) > 2000 and len(wrong) <= len(named) / 1000, wrong[:10]
