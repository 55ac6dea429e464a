"""The manual's commands run or at least parse, and its links and source paths lead somewhere."""
import json
import re
import tempfile
from pathlib import Path

import pytest

from helpers import manual, support

pytestmark = pytest.mark.once
each_page = pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.stem)

SONDE = ("sonde", "build/sonde")
APPS = ("./app", "./old/app", "./new/app", "./$build/bench")
RECORDINGS = ("perf.data", "mem.data", "web1.data", "web2.data", "web/perf.data.1")
# A line runs only if these are all its programs, and sonde watches none but the APPS.
PROGRAMS = (*SONDE, "for", "examples/faults_by_file.py")
TARGETS = re.compile(r"-[aptuCG]|--(all-cpus|pid|tid|uid|cpu|cgroup|record)\b")
OUT_OF_REACH = re.compile(r"cycles|cpu/|syscalls:|sched:|jit-4711| /")
# These pages build an example. Each has the change that its reader makes before `record`, and what then shows.
WALKTHROUGHS = {
    "tutorial": ("sed -i 's/Words ignored/const Words \\&ignored/' index.cpp; g++ -O2 -g index.cpp -o index",
                 [r"% +Index::ignored +index.cpp:\d+ +return stop_words;", r"gone .* faster +\[.\] Index::ignored"]),
    "leak": ("sed 's/entry->value = copy_value/free(entry->value); &/' examples/leak.c | gcc -O2 -g -xc - -o leak",
             [r"perhaps leaked.*\n *100.0% +(3[89]|4[01])\.\d MB +copy_value", r"gone .* smaller +\[.\] copy_value"]),
    "layout": ("", [r"revalue uses `limit_price`, `remaining`, `instrument` and `exposure`"]),
}


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    listing = support.sonde_in(tmp_path_factory.mktemp("help"))("help", "--format", "json").stdout
    return {command["name"]: command for command in json.loads(listing)["commands"]}


def split_off_program(commands, words):
    """sonde's own words, and those of the program that it would run."""
    command = commands.get(words[0] if words else "", {"options": [], "words_start_command": False})
    with_value = {flag for option in command["options"] if option["value"] in ("required", "optional")
                  for flag in (f"-{option.get('letter')}", f"--{option.get('name')}")}
    for index, word in enumerate(words[1:], 1):
        if word == "--":
            return words[:index], words[index + 1:]
        if command["words_start_command"] and not word.startswith("-") and words[index - 1] not in with_value:
            return words[:index], words[index:]
    return words, []


def calls_of_sonde(line):
    for words in manual.simple_commands(line):
        words = words[words[0] == "sudo":]
        if words and words[0] in SONDE:
            yield words[1:]


def can_run(commands, line):
    if OUT_OF_REACH.search(line) or any(words[0] not in PROGRAMS for words in manual.simple_commands(line)):
        return False
    for own, program in (split_off_program(commands, words) for words in calls_of_sonde(line)):
        if any(map(TARGETS.match, own)) or (program[0] not in APPS if program else own[0] in ("top", "record", "stat")):
            return False
    return "$file" not in line or line.startswith("for ")


@each_page
def test_commands_parse(sonde, commands, page):
    spans = [span for span in manual.spans(page) if re.match(r"(sudo |build/)?sonde [a-z]", span)]
    for line in {*manual.shell_lines(page), *(re.sub(r"[][]", "", span) for span in spans)}:
        for words in calls_of_sonde(line):
            # --help makes sonde check the flags and do nothing. The first may be taken as a value.
            sonde(*split_off_program(commands, words)[0], "--help", "--help")


@pytest.fixture(scope="module")
def bash(compile):
    """An ordinary user's shell, among the programs and files that the examples take for granted."""
    with tempfile.TemporaryDirectory(prefix="sonde-test-") as directory:
        user = support.Unprivileged(Path(directory))
        user.adopt(compile("manual.cpp", "-O1 -g -static -fno-exceptions"))
        user.adopt(support.ROOT / "examples/faults_by_file.py")
        shell = user.runner("/bin/bash")

        def run(line, status=0):
            return shell("-e", "-o", "pipefail", "-c", line, env={"PATH": f"{directory}:/usr/bin:/bin"}, status=status)

        run("mkdir old new web build examples; mv faults_by_file.py examples; ln sonde build; "
            "for name in app {old,new}/{app,bench}; do ln manual $name; done; sonde record -g -I -d -o made ./app")
        yield run


@each_page
def test_commands_run(commands, bash, page):
    lines = [line for line in manual.shell_lines(page) if can_run(commands, line) and page.stem not in WALKTHROUGHS]
    if lines:
        bash(f"tee {' '.join(RECORDINGS)} <made >/dev/null")
    for line in lines:
        # Noise may look like a regression.
        assert "error:" not in bash(line, status=None if "--fail-on-regression" in line else 0).stderr, line


@pytest.mark.long
@pytest.mark.parametrize("name", WALKTHROUGHS)
def test_a_walkthrough_shows_what_it_says(tmp_path, name):
    change, findings = WALKTHROUGHS[name]
    [page] = [page for page in manual.PAGES if page.stem == name and page.parent.name != "reference"]
    script = [f"{change}\n{line}" if line.startswith("sonde record") else line for line in manual.shell_lines(page)]
    (tmp_path / "build").mkdir()
    for link, target in {"examples": support.ROOT / "examples", "src": support.ROOT / "src",
                         "build/sonde": support.SONDE}.items():
        (tmp_path / link).symlink_to(target)
    bash = support.Runner(["bash", "-ec"], tmp_path, tmp_path / "home")
    shown = bash("\n".join(script), env={"PATH": f"{tmp_path}/build:/usr/bin:/bin"}).stdout
    assert all(re.search(finding, shown) for finding in findings), shown


def test_most_commands_can_run(commands):
    lines = [line for page in manual.PAGES for line in manual.shell_lines(page) if any(calls_of_sonde(line))]
    assert sum(can_run(commands, line) for line in lines) > len(lines) / 2


@each_page
def test_links(page):
    for link in manual.links(page):
        if not link.startswith("https://"):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in manual.anchors(target)), link


def test_every_page_has_a_link_to_it():
    linked = {(page.parent / link.partition("#")[0]).resolve() for page in manual.PAGES for link in manual.links(page)}
    assert set(manual.PAGES[1:]) <= linked


@each_page
def test_source_paths(page):
    """A path is the project's if it starts with one of its directories, or with one of src/ or include/."""
    starts = [support.ROOT, support.ROOT / "src", support.ROOT / "include"]
    words = [word for text in (*manual.spans(page), *manual.shell_lines(page)) for word in text.split()]
    for path in filter(re.compile(r"(?!build)[a-z]+/[a-z0-9_./-]*").fullmatch, words):
        homes = [start for start in starts if (start / path.partition("/")[0]).is_dir()]
        assert not homes or any((home / path).exists() for home in homes), path
