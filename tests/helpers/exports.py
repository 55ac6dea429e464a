"""Reads what `export` writes into Counters by stack, a stack being a tuple of names with the outermost first."""
import functools
import json
import re
import subprocess
from collections import Counter
from xml.etree import ElementTree

from helpers import support

SVG = "{http://www.w3.org/2000/svg}"


def folded(text):
    lines = [line.rsplit(" ", 1) for line in text.split("\n")[:-1]]
    stacks = Counter({tuple(names.split(";")): int(count) for names, count in lines})
    assert len(stacks) == len(lines)
    return stacks


def svg_boxes(text):
    """(name, what the tooltip says of it, width, colour) for each box. Anything but a plain picture fails."""
    root = ElementTree.fromstring(text)
    assert {node.tag.removeprefix(SVG) for node in root.iter()} <= {"svg", "style", "rect", "text", "g", "title"}
    return [(*re.fullmatch(r"(.*) \((.*)\)", box.find(SVG + "title").text).groups(),
             float(box.find(SVG + "rect").get("width")), box.find(SVG + "rect").get("fill"))
            for box in root.iter(SVG + "g")]


@functools.cache
def pprof_program():
    return subprocess.run(["go", "tool", "-n", "pprof"], capture_output=True, text=True, check=True).stdout.strip()


def pprof(sonde, *arguments):
    """What `go tool pprof` prints, from nothing but the file."""
    return support.Runner([pprof_program(), "-symbolize=none"], sonde.directory, sonde.home)(*arguments).stdout


def pprof_top(sonde, path, *flags):
    """The flat value of each function."""
    table = pprof(sonde, "-top", "-nodefraction=0", "-unit=ns", *flags, path)
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +\S+ +\S+% +(.*)$", table, re.M)
    return +Counter({name: int(value) for value, name in rows})


def firefox_tracks(text):
    """(thread, samples by stack, weight by stack) for each track, after checking the whole file."""
    profile = json.loads(text)
    check_firefox(profile)
    tracks = []
    for thread in profile["threads"]:
        stacks, samples, weights = [], Counter(), Counter()
        for frame, prefix in zip(thread["stackTable"]["frame"], thread["stackTable"]["prefix"]):
            name = thread["stringArray"][thread["funcTable"]["name"][thread["frameTable"]["func"][frame]]]
            stacks.append((*(() if prefix is None else stacks[prefix]), name))
        table = thread["samples"]
        for stack, weight in zip(table["stack"], table["weight"] or [1] * table["length"]):
            samples[stacks[stack]] += 1
            weights[stacks[stack]] += weight
        tracks.append((thread, samples, weights))
    return tracks


# Version 48 of the processed format, as src/types/profile.js of firefox-devtools/profiler defines it. A cell is of one
# of the types, one of the constants, or an index into the table that a string names.
NUMBER = (int, float)
FIREFOX_TABLES = {
    "samples": {"stack": ("stackTable", None), "time": NUMBER},
    "markers": {"data": (dict, None), "name": ("stringArray",), "startTime": (*NUMBER, None),
                "endTime": (*NUMBER, None), "phase": (int,), "category": ("categories",)},
    "stackTable": {"frame": ("frameTable",), "category": ("categories",), "subcategory": (0,),
                   "prefix": ("stackTable", None)},
    "frameTable": {"address": (int,), "inlineDepth": (int,), "category": ("categories", None), "subcategory": (0, None),
                   "func": ("funcTable",), "nativeSymbol": ("nativeSymbols", None), "innerWindowID": (int, None),
                   "implementation": ("stringArray", None), "line": (int, None), "column": (int, None)},
    "funcTable": {"name": ("stringArray",), "isJS": (bool,), "relevantForJS": (bool,),
                  "resource": ("resourceTable", -1), "fileName": ("stringArray", None), "lineNumber": (int, None),
                  "columnNumber": (int, None)},
    "resourceTable": {"lib": ("libs", None), "name": ("stringArray",), "host": ("stringArray", None), "type": (int,)},
    "nativeSymbols": {"libIndex": ("libs",), "address": (int,), "name": ("stringArray",), "functionSize": (int, None)},
}
FIREFOX_META = {"interval": NUMBER, "startTime": NUMBER, "processType": (int,), "product": (str,), "stackwalk": (0, 1),
                "version": (int,), "preprocessedProfileVersion": (48,), "markerSchema": (list,)}
FIREFOX_LIB = dict.fromkeys(["arch", "name", "path", "debugName", "debugPath", "breakpadId"], (str,)) | {
    "codeId": (str, None)}
FIREFOX_THREAD = {"processType": (str,), "processStartupTime": NUMBER, "processShutdownTime": (*NUMBER, None),
                  "registerTime": NUMBER, "unregisterTime": (*NUMBER, None), "pausedRanges": (list,), "name": (str,),
                  "isMainThread": (bool,), "pid": (str,), "tid": (int, str), "stringArray": (list,)}


def fits(value, kinds, lengths=None):
    return any(type(value) is kind if isinstance(kind, type) else
               type(value) is int and 0 <= value < lengths[kind] if isinstance(kind, str) else value == kind
               for kind in kinds)


def check_firefox(profile):
    meta, libs, threads = profile["meta"], profile["libs"], profile["threads"]
    for objects, members in ([meta], FIREFOX_META), (libs, FIREFOX_LIB), (threads, FIREFOX_THREAD):
        assert [name for each in objects for name, kinds in members.items() if not fits(each[name], kinds)] == []
    assert "grey" in [category["color"] for category in meta["categories"]]
    assert all(category["name"] and category["subcategories"] for category in meta["categories"])
    assert all(re.fullmatch("[0-9A-F]{33}", lib["breakpadId"]) for lib in libs)
    assert len({thread["tid"] for thread in threads}) == len(threads)
    for thread in threads:
        lengths = {name: thread[name]["length"] for name in FIREFOX_TABLES} | {
            "stringArray": len(thread["stringArray"]), "libs": len(libs), "categories": len(meta["categories"])}
        for table, columns in FIREFOX_TABLES.items():
            for column, kinds in columns.items():
                cells = thread[table][column]
                assert len(cells) == lengths[table], (table, column)
                assert all(fits(cell, kinds, lengths) for cell in cells), (table, column)
        samples = thread["samples"]
        assert samples["time"] == sorted(samples["time"])
        assert samples["weightType"] in ("samples", "tracing-ms", "bytes")
        assert samples["weight"] is None or len(samples["weight"]) == samples["length"]
        assert all(prefix is None or prefix < row for row, prefix in enumerate(thread["stackTable"]["prefix"]))
