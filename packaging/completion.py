"""usage: completion.py COMMANDS.json completion.bash BASH-OUTPUT ZSH-OUTPUT    Writes completion for both shells."""
import re
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

import description
from description import Command, Option

KINDS = {"FILE": "file", "DIR": "directory", "PID": "pid", "TID": "pid", "USER": "user", "EVENT": "event"}
ZSH_ACTIONS = {"file": "_files", "directory": "_files -/", "pid": "_sequence _pids", "user": "_users",
               "event": "_sequence _sonde_events", "other": " "}


def value_kind(option: Option) -> str:
    if re.fullmatch(r"[a-z_-]+(\|[a-z_-]+)+", option.value_name):
        return "words:" + option.value_name.replace("|", " ")
    return KINDS.get(option.value_name.removesuffix(",..."), "other")


def bash(commands: list[Command]) -> Iterator[str]:
    yield f"_sonde_commands() {{ echo {' '.join(command.name for command in commands)} help version; }}"
    running = "|".join(command.name for command in commands if command.words_start_command)
    yield f"_sonde_runs() {{ case $1 in {running}) ;; *) false ;; esac; }}"
    yield "_sonde_flags() {\n\tcase $1 in"
    for command in commands:
        flags = " ".join(flag for option in command.options for flag in option.flags)
        yield f"\t{command.name}) echo '--help {flags}' ;;"
    yield '\tesac\n}\n_sonde_value() {\n\tcase $1:$2 in'
    for command in commands:
        for option in command.options:
            if option.value == "required":
                patterns = "|".join(f"{command.name}:{flag}" for flag in option.flags)
                yield f"\t{patterns}) echo '{value_kind(option)}' ;;"
    yield "\t*) false ;;\n\tesac\n}\n"


def zsh_specs(option: Option) -> Iterator[str]:
    """What zsh's _arguments is told of an option. Any may be repeated."""
    note = re.sub(r"([][:\\])", r"\\\1", option.help.split(". ")[0].rstrip("."))
    kind = value_kind(option)
    action = ZSH_ACTIONS.get(kind) or f"({kind.removeprefix('words:')})"
    value = option.value_name.replace(":", r"\:") + ":" + action
    for flag in option.flags:
        is_long = flag.startswith("--")
        joint, argument = {"none": ("", ""),
                           "required": ("=" if is_long else "+", ":" + value),
                           "optional": ("=" if is_long else "+", "::" + value),
                           "attached": ("=-" if is_long else "-", "::" + value)}[option.value]
        yield f"*{flag}{joint}[{note}]{argument}"


def zsh(commands: list[Command]) -> Iterator[str]:
    yield """#compdef sonde

local sonde=$words[1] command=$words[2]
local -a commands

_sonde_events() {
\tcompadd "$@" -- ${=$($sonde list --raw-dump hw sw cache pmu 2>/dev/null)}
}

commands=("""
    yield from (f"\t{shlex.quote(f'{command.name}:{command.summary}')}" for command in commands)
    yield """)
if ((CURRENT == 2)) || [[ $command == help ]]; then
\t_describe command commands
\treturn
fi

local -i start=${words[(i)--]}
((start < CURRENT)) || start=1
shift $start words
((CURRENT -= start))
if ((start > 1)); then
\t_normal
\treturn
fi

case $command in"""
    for command in commands:
        specs = ["--help[Show the options]", *(spec for option in command.options for spec in zsh_specs(option))]
        specs.append("(-)*:: :_normal" if command.words_start_command else "*:file:_files")
        yield f"{command.name})\n\t_arguments -s \\\n\t\t" + " \\\n\t\t".join(map(shlex.quote, specs)) + "\n\t;;"
    yield "esac"


def main() -> None:
    source, logic, bash_output, zsh_output = map(Path, sys.argv[1:])
    _, commands = description.read(source)
    bash_output.write_text("\n".join([*bash(commands), logic.read_text(encoding="utf-8")]), encoding="utf-8")
    zsh_output.write_text("\n".join(zsh(commands)) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
