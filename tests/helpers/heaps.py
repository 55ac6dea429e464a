"""Reads the events of --heap into bytes by function."""
import json
from collections import Counter, namedtuple

Heap = namedtuple("Heap", "allocated peak live")


def heap_of(sonde, *flags, period="total_period"):
    """For each of the three events, the bytes of each function, by default with all that it called."""
    report = json.loads(sonde("report", "--format", "json", *flags).stdout)
    events = {event["name"]: event for event in report["events"]}
    heap = Heap(Counter(), Counter(), Counter())
    for name, counts in heap._asdict().items():
        assert events[f"heap-{name}"]["unit"] == "bytes"
        for row in events[f"heap-{name}"]["rows"]:
            counts[row["symbol"]] += row[period]
    return heap


def assert_heap(heap, expected, tolerance=0.05):
    """`expected` has (allocated, at the peak, live) for each function. A zero must be exact, and None is not judged."""
    wrong = [(function, event, wanted, counts[function])
             for function, amounts in expected.items()
             for event, counts, wanted in zip(Heap._fields, heap, amounts)
             if wanted is not None and abs(counts[function] - wanted) > tolerance * wanted]
    assert wrong == []
