"""usage: man_pages.py COMMANDS.json PAGE...    Writes sonde.1 and a page for each command."""
import re
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import description
from description import Command, Option

INTRODUCTION = """sonde is a sampling profiler for Linux. It reads and writes perf's files and takes perf's flags. \
An analysis command reads a recording, by default perf.data, or first records the command that follows --. \
So `sonde report -- ./app` profiles a program with its libraries, the kernel and its JIT code."""
LEADING_OPTIONS = {
    "--buildid-dir DIR": "Keep copies of binaries in DIR.",
    "--no-pager": "Print text straight to the terminal.",
    "--help": "List the commands.",
    "--version": "Print the version.",
}
STATUS = {"0": "There is a result. A damaged file that gave one also gives a warning.",
          "1": "The command failed.",
          "2": "The command line is wrong."}
ENVIRONMENT = {"DEBUGINFOD_URLS": "Servers to ask for the binaries and debug files that are not here.",
               "JITDUMPDIR": "Where runtimes write their jitdumps.",
               "NO_COLOR": "If set, sonde uses no colour.",
               "PAGER": "The program that shows long text on a terminal.",
               "TMPDIR": "Where temporary files go."}
FILES = {"perf.data": "The default recording.",
         "~/.debug": "Copies of the sampled binaries, by build-id. perf uses them too."}


def literal(text: str) -> str:
    """Text that survives being copied from the page into a shell."""
    escapes = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti", "^": r"\(ha"}
    return r"\&" + "".join(escapes.get(char, char) for char in text)


def prose(text: str) -> str:
    return re.sub(r"\\\(ga(.*?)\\\(ga", r"\\fB\1\\fR", literal(text))


def heading(name: str, summary: str, version: str) -> Iterator[str]:
    yield f'.TH {name.upper()} 1 "" "sonde {version}" "sonde manual"'
    yield from (".nh", ".ad l", ".SH NAME")
    yield rf"{name} \- {summary[0].lower()}{summary[1:]}"


def definitions(title: str, entries: dict[str, str]) -> Iterator[str]:
    yield f".SH {title}"
    for term, meaning in entries.items():
        yield from (".TP", f".B {literal(term)}", prose(meaning))


def synopsis_of(option: Option) -> str:
    flags = ", ".join(rf"\fB{literal(flag)}\fR" for flag in option.flags)
    form = {"none": "", "required": " {}", "optional": " [{}]", "attached": "[={}]"}[option.value]
    return flags + form.format(rf"\fI{literal(option.value_name)}\fR")


def command_page(command: Command, version: str) -> Iterator[str]:
    yield from heading(f"sonde-{command.name}", command.summary, version)
    yield from (".SH SYNOPSIS", f".B sonde {literal(command.name)}", literal(command.usage))
    yield from (".SH DESCRIPTION", prose(f"{command.summary}. {command.about}"), ".SH OPTIONS")
    for group, options in groupby(command.options, lambda option: option.group):
        yield f".SS {group}"
        for option in options:
            yield from (".TP", synopsis_of(option), prose(option.help))
    yield ".SH EXAMPLES"
    for example in command.examples:
        yield from (".TP", f".B {literal(example['command'])}", prose(example["note"]))
    if command.perf_only:
        yield from (".SH FLAGS OF PERF", "sonde lacks these, and refuses them by name:")
        yield literal(" ".join(command.perf_only))
    yield from (".SH SEE ALSO", ".BR sonde (1),", f"and docs/{command.manual} in the installation's share/doc/sonde.")


def overview_page(commands: list[Command], version: str) -> Iterator[str]:
    yield from heading("sonde", "A sampling profiler for native, kernel and JIT code", version)
    yield from (".SH SYNOPSIS", ".B sonde", "COMMAND [OPTIONS]", ".SH DESCRIPTION", prose(INTRODUCTION), ".SH COMMANDS")
    for command in commands:
        yield from (".TP", f".BR sonde\\-{literal(command.name)} (1)", prose(f"{command.summary}."))
    yield from definitions("OPTIONS BEFORE THE COMMAND", LEADING_OPTIONS)
    yield from definitions("EXIT STATUS", STATUS)
    yield from definitions("ENVIRONMENT", ENVIRONMENT)
    yield from definitions("FILES", FILES)
    yield from (".SH SEE ALSO", ".BR perf (1),", ".BR perf_event_open (2),",
                "and README.md in the installation's share/doc/sonde.")


def main() -> None:
    version, commands = description.read(Path(sys.argv[1]))
    pages = {f"sonde-{command.name}.1": command_page(command, version) for command in commands}
    pages["sonde.1"] = overview_page(commands, version)
    outputs = {Path(word).name: Path(word) for word in sys.argv[2:]}
    if differing := sorted(pages.keys() ^ outputs.keys()):
        sys.exit(f"the commands in packaging/meson.build are not those of sonde: add or remove {', '.join(differing)}")
    for name, lines in pages.items():
        outputs[name].write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
