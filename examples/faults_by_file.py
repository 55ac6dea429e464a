#!/usr/bin/env python3
"""Counts the sampled data addresses in each mapped file, by joining samples to mmap records.

    sonde script --format jsonl | examples/faults_by_file.py
"""
import json
import sys
from collections import Counter, defaultdict

mappings: defaultdict[int, list[tuple[range, str]]] = defaultdict(list)
counts: Counter[str] = Counter()

for record in map(json.loads, sys.stdin):
    if record["type"] == "mmap":
        start = int(record["address"], 16)
        mappings[record["pid"]].append((range(start, start + record["length"]), record["path"]))
    elif record["type"] == "fork" and record["pid"] != record["parent_pid"]:
        mappings[record["pid"]] = list(mappings[record["parent_pid"]])
    elif record["type"] == "comm" and record["exec"]:
        mappings[record["pid"]] = []
    elif record["type"] == "sample" and "addr" in record:
        address = int(record["addr"], 16)
        latest_first = reversed(mappings[record["pid"]])
        counts[next((path for span, path in latest_first if address in span), "[unknown]")] += 1

for path, count in counts.most_common():
    print(count, path)
