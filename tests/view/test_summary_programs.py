"""The first row of a summary of real software is a function of that program, on a line where its work is."""
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from helpers import support
from helpers.hotspot import write_maven_project
from helpers.profiles import only_event
from helpers.summaries import Summary

pytestmark = pytest.mark.long


def need(program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")


def whole_line(sonde, row, package):
    """The text of the row's line, from the file that the whole report has for it, which must be in `package`."""
    rows = only_event(sonde("report", "--frames", "own", "--sort", "srcline", "--format", "json").stdout)["rows"]
    line = next(each for each in rows if each.get("srcline") == row.place)
    assert package in line["file"]
    text = " ".join(Path(line["file"]).read_text().splitlines()[line["line"] - 1].split())
    assert text.startswith(row.source.removesuffix("..."))
    return text


def test_flake8_spends_its_time_where_it_calls_its_checkers(sonde):
    need("flake8")
    summary = Summary(sonde, "--", "flake8", "-j1", "--exit-zero", "-qq", support.ROOT / "tests/view")
    first = summary.rows()[0]
    assert first.name in ("pycodestyle_logical", "FlakesChecker.__init__")
    assert re.match(r"yield from _\w+\(|super\(\).__init__\(", whole_line(sonde, first, "/flake8/"))
    assert first.name in summary.paste("annotate")


def test_eslint_without_rules_spends_its_time_where_it_calls_its_parser_or_scope_analyzer(sonde):
    need("eslint")
    (sonde.directory / "input.js").write_text("(function (a) { var b = [a, 1, 'c']; return b[a] + a; })();\n" * 15000)
    summary = Summary(sonde, "--", "eslint", "--no-eslintrc", "--format=unix", "input.js",
                      env={"NODE_PATH": "/usr/share/nodejs"})
    first = summary.rows()[0]
    assert re.search(r"parser\.parse\(|eslintScope\.analyze\(", whole_line(sonde, first, "/eslint/"))
    assert first.source[:20] in summary.paste("annotate")


def test_maven_spends_its_start_where_it_creates_its_container(sonde):
    need("mvn")
    write_maven_project(sonde.directory, 20)
    summary = Summary(sonde, "--", "mvn", "--offline", "--quiet", f"-Dmaven.repo.local={sonde.directory}/repository",
                      "validate", timeout=600)
    first = summary.rows()[0]
    assert first.name.startswith("MavenCli.container(") and "in DefaultPlexusContainer.<init>" in first.detail
    # Its source is not installed, so the class file is the judge of the line.
    with zipfile.ZipFile("/usr/share/maven/lib/maven-embedder-3.x.jar") as jar:
        path = jar.extract("org/apache/maven/cli/MavenCli.class", sonde.directory)
    listing = subprocess.check_output(["javap", "-c", "-l", "-p", path], text=True)
    method = next(each for each in listing.split("\n\n") if " container(" in each.splitlines()[0])
    call = int(re.search(r'(\d+): invokespecial .*DefaultPlexusContainer."<init>"', method)[1])
    line = max((int(start), line) for line, start in re.findall(r"line (\d+): (\d+)", method) if int(start) <= call)[1]
    assert first.place == f"MavenCli.java:{line}" and f" {line}:" in summary.paste("annotate")
    assert summary.owners["compiler"] > 0
    own = only_event(sonde("report", "--frames", "own", "--format", "json").stdout)["rows"]
    assert all(row["symbol"].startswith(("org.apache.maven.", "[")) for row in own)


def test_a_go_program_spends_its_time_where_it_fills_its_map(sonde):
    need("go")
    (sonde.directory / "main.go").write_text("""package main
import "fmt"
func fill() map[string]int {
    m := map[string]int{}
    for i := 0; i < 60000; i++ {
        m[fmt.Sprint(i)] = i
    }
    return m
}
func main() { for i := 0; i < 15; i++ { fill() } }
""")
    support.shell(sonde.directory, "go build -o app main.go")
    summary = Summary(sonde, "--", "./app")
    first = summary.rows()[0]
    assert first[2:5] == ("main.fill", "main.go:6", "m[fmt.Sprint(i)] = i")
    assert "in runtime.mapassign" in first.detail and "in fmt.Sprint" in first.detail
    assert min(summary.owners[owner] for owner in ("runtime", "collector", "libraries")) > 0
    assert "m[fmt.Sprint(i)] = i" in summary.paste("annotate")


def test_a_rust_program_spends_its_time_where_it_sorts(sonde):
    need("rustc")
    (sonde.directory / "app.rs").write_text("""fn order(all: &[String]) -> usize {
    let mut some: Vec<&String> = all.iter().collect();
    some.sort();
    some[9].len()
}
fn main() {
    let all: Vec<_> = (0..60000u64).map(|i| (i * 7919 % 65521).to_string()).collect();
    println!("{}", (0..30).map(|i| order(&all[i..])).sum::<usize>());
}
""")
    support.shell(sonde.directory, "rustc -O -g app.rs")
    summary = Summary(sonde, "--", "./app")
    assert summary.rows()[0][2:5] == ("app::order", "app.rs:3", "some.sort();")
    assert "some.sort();" in summary.paste("annotate")
