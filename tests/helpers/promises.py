"""What the built libraries, their headers and the command line offer, as the lines of tests/promises/."""
import json
import re

from helpers import support
from helpers.images import run

HEADERS = sorted((support.ROOT / "include" / "sonde").glob("*.h"))
INCLUDES = "".join(f"#include <sonde/{header.name}>\n" for header in HEADERS)


def clang(*flags):
    """Layouts are those of x86-64 on any host. aarch64 has the same."""
    return run("clang", "--target=x86_64-linux-gnu", "-ffreestanding", "-I", support.ROOT / "include", *flags,
               "-x", "c", "-", input=INCLUDES)


def symbols():
    for library in ("libsonde.so", "libsonde-jit.so", "libsonde-jvmti.so"):
        path = support.BUILD / library
        for name in re.findall(r"soname: \[(.*)\]", run("readelf", "--dynamic", path)):
            yield f"{library} is called {name}"
        for name in re.findall(r" [B-TV-Z] (\S+)", run("nm", "--dynamic", "--defined-only", path)):
            yield f"{library} exports {name}"


def declarations():
    for node in json.loads(clang("-fsyntax-only", "-Xclang", "-ast-dump=json"))["inner"]:
        if node["kind"] == "FunctionDecl":
            yield f"function {node['name']}: {node['type']['qualType']}"
        elif node["kind"] == "EnumDecl":
            for constant in node["inner"]:
                assert "inner" in constant, f"give {constant['name']} its value, so that it cannot shift"
                yield f"constant {constant['name']}: {constant['inner'][0]['value']}"
    for name, value in re.findall(r"^#define (SONDE_\w+(?:\(.*?\))?) (.+)", clang("-E", "-dM"), re.MULTILINE):
        yield f"macro {name}: {value}"


def layouts():
    """A struct that starts with its size may grow, so only the others promise theirs."""
    dump = clang("-fsyntax-only", "-Xclang", "-fdump-record-layouts-complete")
    for name, body, size in re.findall(r"\| struct (sonde_\w+)\n(.*?)\[sizeof=(\d+)", dump, re.DOTALL):
        members = re.findall(r"(\d+) \|   (\S.*) (\w+)\n", body)
        for offset, type, member in members:
            yield f"struct {name} at {int(offset):3}: {type} {member}"
        if members[0] != ("0", "size_t", "size"):
            yield f"struct {name} has {size} bytes"


def library():
    return {*symbols(), *declarations(), *layouts()}


def flags(option):
    name, letter = option.get("name"), option.get("letter")
    flag = f"--{name}" if name else f"-{letter}"
    yield flag + {"none": "", "required": " VALUE", "optional": " [VALUE]", "attached": "[=VALUE]"}[option["value"]]
    if name and letter:
        yield f"{flag} is also -{letter}"
    if option["negatable"]:
        yield f"{flag} is undone by --no-{name}"
    if re.fullmatch(r"[a-z]+(\|[a-z]+)+", option.get("value_name", "")):
        yield from (f"{flag} takes {word}" for word in option["value_name"].split("|"))


def command_line(sonde):
    commands = json.loads(sonde("help", "--format", "json").stdout)["commands"]
    return {command["name"] for command in commands} | {
        f"{command['name']} {line}" for command in commands for option in command["options"] for line in flags(option)}
