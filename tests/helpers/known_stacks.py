"""The stacks that tests/programs/stacks.c must have, and a reader for those that sonde finds."""
import json
import re
from collections import Counter, namedtuple

Stack = namedtuple("Stack", "comm names frames end")

# Debian has the kernel's headers for both widths in one directory, which only gcc-multilib links for -m32.
I386_FLAGS = "-m32 -idirafter /usr/include/x86_64-linux-gnu"

# Patterns over a stack's names, innermost first. libc's own functions have names only with its debug package.
LIBC = r"\S+"
MAIN = rf"main {LIBC} {LIBC} _start"
PLAIN = rf"leaf work inlined\* outer run_plain {MAIN}"
WITHOUT_DWARF = rf"leaf work outer run_plain {MAIN}"
INTERRUPTED = r"leaf work handler \S+ interrupted"

# For each phase: the leaves that are judged, their stack, and its end.
PHASES = {
    "plain": ("leaf", PLAIN, "complete"),
    "edges": ("tiny|saver|run_edges", rf"(tiny saver |saver )?run_edges {MAIN}", "complete"),
    "signal": ("leaf", rf"{INTERRUPTED} await_signal\* run_signal {MAIN}", "complete"),
    "altstack": ("leaf", rf"{INTERRUPTED}( await_signal\* run_altstack)?", "signal-stack"),
    "plt": (r"\S*abs\S*|run_plt", rf"(\S*abs\S* )?run_plt {MAIN}", "complete"),
    "vdso": (r"\S+", rf"(\S+ ){{0,3}}run_vdso {MAIN}", "complete"),
    "thread": ("leaf", rf"leaf work in_thread {LIBC} {LIBC}", "complete"),
    "realigned": ("leaf", rf"leaf work run_realigned {MAIN}", "complete"),
    "context": ("leaf", rf"leaf work in_context {LIBC}", "complete"),
    "deep": ("leaf", r"leaf work( recurse){7,70}", "copy-too-small"),
    "last": ("leaf", rf"leaf work never_returns run_last {MAIN}", "complete"),
}


def read(sonde, *flags):
    """The user part of each sample's stack. `names` marks an inlined frame with a star, and omits libc's."""
    stacks = []
    for record in map(json.loads, sonde("script", "--format", "jsonl", *flags).stdout.splitlines()):
        if record["type"] == "sample":
            frames = [frame for frame in record["stack"] if not int(frame["ip"], 16) >> 63]
            names = " ".join(frame["symbol"].replace(" ", "_") + "*" * frame.get("inlined", False) for frame in frames
                             if not (frame.get("inlined") and re.search(r"/(libc\.so|ld-linux)", frame["dso"])))
            stacks.append(Stack(record.get("comm"), names, frames, record.get("stack_end", "complete")))
    return stacks


def assert_exact(stacks, leaves, pattern, end="complete", least=20):
    """At least 98% of the stacks that start in one of the leaves match the pattern and have that end."""
    found = Counter((stack.names, stack.end) for stack in stacks if re.match(rf"({leaves})( |$)", stack.names))
    right = sum(count for (names, its_end), count in found.items() if re.fullmatch(pattern, names) and its_end == end)
    assert found.total() >= least, Counter(stack.names for stack in stacks).most_common(5)
    assert right >= 0.98 * found.total(), found.most_common(8)


def assert_phase(stacks, phase, pattern=None):
    leaves, usual, end = PHASES[phase]
    # The signal handler that ends a phase can be sampled too.
    own = [stack for stack in stacks if stack.comm == phase and "finish" not in stack.names.split()]
    assert_exact(own, leaves, pattern or usual, end)
