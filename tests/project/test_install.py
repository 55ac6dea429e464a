"""The installed tree, moved away from where it was put: program, agent, libraries, man pages and completion."""
import json
import os
import re
import shlex
import subprocess

import pytest

from helpers import installed, support

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    directory = tmp_path_factory.mktemp("installed")
    support.Runner([], directory, directory / "home")("meson", "install", "-C", support.BUILD, "--no-rebuild",
                                                      "--destdir", directory / "staged")
    return next(directory.glob("staged/**/bin/sonde")).parents[1].rename(directory / "moved")


@pytest.fixture
def run(tmp_path):
    return support.Runner([], tmp_path, tmp_path / "home")


@pytest.fixture
def commands(sonde):
    return json.loads(sonde("help", "--format", "json").stdout)["commands"]


def flags_of(command):
    return {flag for option in command["options"]
            for flag in (f"-{option.get('letter', '')}", f"--{option.get('name', '')}") if flag.strip("-")}


def check_installation(prefix, run, compile):
    """Profiles three languages, and builds and runs an example for each library."""
    sonde = support.Runner([prefix / "bin/sonde"], run.directory, run.home)
    installed.check_languages(sonde, run.directory, compile("ratio.c"))

    libdir = next(prefix.rglob("sonde.pc")).parents[1]
    examples = prefix / "share/doc/sonde/examples"
    for example, library in (("stacks", "sonde"), ("spin_jit", "sonde-jit")):
        flags = run("pkg-config", "--cflags", "--libs", library,
                    env={"PKG_CONFIG_PATH": str(libdir / "pkgconfig")}).stdout
        assert str(prefix) in flags
        run("gcc", examples / f"{example}.c", *shlex.split(flags), f"-Wl,-rpath,{libdir}", "-o", example)
    assert "heavy" in run("./stacks").stdout


def test_moved_installation_works(prefix, run, compile):
    check_installation(prefix, run, compile)


def test_man_pages_have_every_flag_and_example(prefix, run, commands):
    def page(name):
        shown = run("man", "--warnings=w", "--manpath", prefix / "share/man", name, env={"MANWIDTH": "400"})
        assert shown.stderr == ""
        return shown.stdout

    overview = page("sonde")
    leading = re.findall(r"`sonde (--[\w-]+)", run(prefix / "bin/sonde", "--help").stdout)
    assert leading and all(flag in overview for flag in leading)
    for command in commands:
        text = page(f"sonde-{command['name']}")
        assert f"sonde-{command['name']}(1)" in overview
        assert flags_of(command) <= set(re.findall(r"(?<=\s)--?[\w-]+", text))
        assert all(example["command"] in text for example in command["examples"])


def bash_offers(prefix, run, line):
    words = ["sonde", *re.findall(r"[^ =]+|=", line), *[""] * line.endswith(" ")]
    script = (f"source {prefix}/share/bash-completion/completions/sonde; COMP_WORDS=({shlex.join(words)}); "
              f"COMP_CWORD={len(words) - 1}; _sonde; printf '%s\\n' \"${{COMPREPLY[@]}}\"")
    return set(run("bash", "-c", script, env={"PATH": f"{prefix}/bin:{os.environ['PATH']}"}).stdout.split())


COMPLETIONS = [("ann", "annotate"), ("report --no-chi", "--no-children"), ("report --format j", "json"),
               ("report --format=j", "json"), ("report -i old", "old.data"), ("report --symfs o", "outer"),
               ("record -e cpu-clock,page-f", "cpu-clock,page-faults"), ("report -- ./prog", "./program"),
               ("record -F 99 ./program old", "old.data"), ("record -e cycles:u --call-g", "--call-graph")]


@pytest.fixture
def files(tmp_path):
    (tmp_path / "outer").mkdir()
    (tmp_path / "old.data").touch()
    (tmp_path / "program").touch(mode=0o755)


def test_bash_completion(prefix, run, commands, files):
    for command in commands:
        assert flags_of(command) <= bash_offers(prefix, run, f"{command['name']} -")
    for line, offer in COMPLETIONS:
        assert bash_offers(prefix, run, line) == {offer}, line
    assert bash_offers(prefix, run, "report --format=") == {"text", "json", "csv"}
    assert bash_offers(prefix, run, "record ./program --call-g") == set()


def test_zsh_completion(prefix, run, commands, files):
    """A real zsh gets each line and a tab, and then notes what the line has become."""
    (run.directory / "setup.zsh").write_text(f"""
        path=({prefix}/bin $path); fpath=({prefix}/share/zsh/site-functions $fpath)
        autoload -U compinit; compinit -u -D; bindkey -e
        note() {{ print -r -- $BUFFER >> lines; BUFFER= }}; zle -N note; bindkey '^N' note
        print $((6 * 7))ready""")
    cases = COMPLETIONS + [(f"{command['name']} --hel", "--help") for command in commands]
    typing = "".join(f"zpty -w -n shell $'sonde {line}\\t\\C-n'; zpty -r -t shell; " for line, _ in cases)
    run("zsh", "-f", "-c", "zmodload zsh/zpty; zpty shell zsh -f -i; zpty -w shell 'source setup.zsh'; "
        f"zpty -r shell seen '*42ready*'; {typing} zpty -w shell exit; zpty -r shell", env={"TERM": "xterm"})
    lines = (run.directory / "lines").read_text().splitlines()
    assert len(lines) == len(cases)
    for (line, offer), completed in zip(cases, lines):
        assert re.search(f"[ =]{re.escape(offer)}[ /=,]?$", completed), line


@pytest.mark.long
def test_debian_package(run, compile):
    package = support.ROOT / run(support.ROOT / "scripts/package", timeout=1200).stdout.strip()
    run("apt-get", "install", "--simulate", package)
    run("dpkg-deb", "--extract", package, "root")
    check_installation(run.directory / "root/usr", run, compile)
    installed.check_agent(support.Runner([run.directory / "root/usr/bin/sonde"], run.directory, run.home))


@pytest.mark.long
def test_cross_build(run):
    run(support.ROOT / "scripts/cross-build", timeout=1200)
    for name in ("sonde", "libsonde.so", "libsonde-jit.so", "libsonde-jvmti.so"):
        assert "AArch64" in subprocess.check_output(["readelf", "-h", support.ROOT / "build-aarch64" / name], text=True)
