"""sonde's text is that of perf 6.1, which Debian 12 has. These read what a later perf prints as 6.1 would have put it.

The differences are those of perf 6.12, which Debian 13 has.
"""
import functools
import re
import subprocess

STACK_ADDRESS = re.compile(r"^\t *([0-9a-f]+)\b", re.MULTILINE)


@functools.cache
def is_later():
    version = re.search(r"(\d+)\.(\d+)", subprocess.check_output(["perf", "version"], text=True))
    return (int(version[1]), int(version[2])) > (6, 1)


def lines(text):
    """For a comparison byte for byte with 6.1, and word for word with a later perf, whose columns are wider."""
    return [" ".join(line.split()) if is_later() else line for line in text.splitlines()]


def bare_attrs(text):
    """A later perf explains an attr's type and config in brackets, and prints them even if they are 0."""
    text = re.sub(r"\b((?:type|config)(?::| =)? +\w+) \([^)\n]*\)", r"\1", text)
    return re.sub(r"\b(type|config)(:| =) 0, |^ +(type|config) +0\n", "", text, flags=re.MULTILINE)


def evlist(perf, *flags):
    """A line for each event, with its attr. A later perf adds tips."""
    return re.findall(r"^[^#\n].*", bare_attrs(perf("evlist", "-v", *flags).stdout), re.MULTILINE)


def with_stack_offsets(perf, text, flags):
    """In a stack, a later perf prints runtime addresses, and has the offsets in their files in the field dsoff."""
    if not is_later() or not STACK_ADDRESS.search(text):
        return text
    placed = perf("script", *flags, "-F", "ip,dso,dsoff").stdout
    frames = iter(re.findall(r"^\t *([0-9a-f]+) \((.*?)(?:\+0x(\w+))?\)$", placed, re.MULTILINE))

    def place(shown):
        address, dso, offset = next(frames)
        assert address == shown[1]
        is_kernels = int(address, 16) >> 63 or dso.endswith(".ko")
        return f"\t{address if is_kernels or not offset else offset:>16}"

    return STACK_ADDRESS.sub(place, text)


def script(perf, *flags, **options):
    """The text of `perf script`, or None if that fails and `status=None` allows it."""
    result = perf("script", *flags, **options)
    if result.returncode:
        return None
    text = with_stack_offsets(perf, result.stdout, flags)
    # A later perf says of a branch whether it was speculative, and has a space before the objects of its two ends.
    text = re.sub(r"(/[PM-]/[X-]/[A-]/\d+/\w*)/[\w-]+", r"\1", text)
    return re.sub(r" (\([^()]*\)/)", r"\1", text)
