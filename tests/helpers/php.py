"""What the tests of PHP share: its builds, the named lines of tests/programs/php/, and a FastCGI client."""
import functools
import re
import socket
import struct
import subprocess
from collections import Counter

from helpers import support

PROGRAMS = support.PROGRAMS / "php"


@functools.cache
def command(version="debian", jit=None):
    """`jit` is None for no opcache at all, or a value of opcache.jit."""
    path = (support.installed_program("/usr/bin/php") if version == "debian" else
            support.installed_runtime(f"php{version}/bin/php"))
    is_built_in = "OPcache" in subprocess.check_output([path, "-n", "-m"], text=True)
    return [path, "-n", *(opcache(jit, is_built_in) if jit else [])]


def opcache(jit, is_built_in=False):
    return [*([] if is_built_in else ["-dzend_extension=opcache"]), "-dopcache.enable_cli=1", f"-dopcache.jit={jit}",
            "-dopcache.jit_buffer_size=16M", "-dopcache.file_update_protection=0"]


@functools.cache
def lines_of(program):
    """The number of each line that ends in a comment, by the word in that."""
    found = (re.search(r"[;{] // (\S+)$", text) for text in (PROGRAMS / program).read_text().splitlines())
    return {match[1]: number for number, match in enumerate(found, 1) if match}


@functools.cache
def short(symbol):
    """Without the prefix, the namespace and the file."""
    return re.sub(r"^php::(Shop\\)?|:/.*", "", symbol)


def frames_of(sample):
    """(name, line) of PHP's own and its internal functions, innermost first."""
    return [(short(frame["symbol"]), frame.get("line", 0)) for frame in sample["stack"]
            if frame["symbol"].startswith("php::")]


CLOSURE = f"{{closure:{lines_of('calls.php')['closure']}}}"
# What each line of calls.php calls. A generator is resumed by whoever reads it, and is made by a call of its own.
CALLEES = {
    "{main}@main-run": ["run"], "run@run-trip": ["round_trip"],
    "round_trip@trip-total": ["Cart::total"], "round_trip@trip-sorted": ["sorted"], "round_trip@trip-outer": ["outer"],
    "round_trip@trip-first": ["first_reader"], "round_trip@trip-second": ["second_reader"],
    "round_trip@trip-paid": ["paid"],
    "Cart::total@total-add": ["add"], "Cart::total@total-get": ["Cart::__get"],
    "Cart::total@total-call": ["Cart::__call"], "Cart::__get@get-add": ["add"],
    "sorted@sorted-usort": ["usort"], "usort@": [CLOSURE], f"{CLOSURE}@closure-add": ["add"],
    "first_reader@first-current": ["Generator::current"], "Generator::current@": ["outer"],
    "second_reader@second-foreach": ["outer"], "outer@outer-from": ["middle"], "middle@middle-from": ["inner"],
    "inner@inner-first": ["add"], "inner@inner-second": ["add"],
    "paid@paid-free": ["Receipt::__destruct"], "paid@paid-repeat": ["str_repeat"],
    "Receipt::__destruct@destruct-add": ["add"],
}


def is_possible(frames):
    """Whether calls.php ever has that stack. Only the innermost line may be missing."""
    line = lines_of("calls.php")
    places = {(name, line.get(place, 0)): callees
              for key, callees in CALLEES.items() for name, place in [key.split("@")]}
    names = [name for name, _ in frames]
    # The first reader takes one value, and the second the rest.
    unread = ("inner", line["inner-second" if "first_reader" in names else "inner-first"])
    return (names[-1:] == ["{main}"] and unread not in frames[1:] and
            all(name in places.get(caller, []) for name, caller in zip(names, frames[1:])))


def stacks_of(output):
    """Counts the walks that `runtime_probe` printed, but for those that failed."""
    places = ([field.rpartition("@") for field in text.split("\t") if field.startswith("php::")]
              for text in output.splitlines() if text != "failed")
    return Counter(tuple((short(name), int(line)) for name, _, line in found) for found in places)


def assert_steps_of_calls(output, jit):
    """`output` is that of `runtime_probe step` on at least one round of calls.php."""
    walks, stacks = output.splitlines(), stacks_of(output)
    assert [frames for frames in stacks if not is_possible(frames)] == []
    assert stacks.total() >= 0.99 * len(walks)
    assert {"Cart::__get", "Cart::__call", CLOSURE, "inner", "Receipt::__destruct"} <= {stack[0][0] for stack in stacks}
    assert sum("|unplaced" in text for text in walks) <= 0.001 * len(walks)
    assert any("|sampled" in text for text in walks) == bool(jit)
    if not jit:
        internal = ("usort", "str_repeat", "Generator::current")
        lineless = sum(count for ((name, line), *_), count in stacks.items() if not line and name not in internal)
        assert lineless <= 0.02 * len(walks)


def fastcgi(path, script, query=""):
    """Returns the response of the server at that Unix socket."""
    def packet(kind, content=b""):
        return struct.pack(">BBHH2x", 1, kind, 1, len(content)) + content

    variables = {"SCRIPT_FILENAME": str(script), "REQUEST_METHOD": "GET", "QUERY_STRING": str(query)}
    pairs = b"".join(struct.pack(">II", 1 << 31 | len(name), 1 << 31 | len(value)) + (name + value).encode()
                     for name, value in variables.items())
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(support.TIMEOUT)
        connection.connect(str(path))
        connection.sendall(packet(1, struct.pack(">H6x", 1)) + packet(4, pairs) + packet(4) + packet(5))
        return connection.makefile("rb").read()
