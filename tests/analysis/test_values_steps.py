"""`sonde values` at every instruction of generated programs, whose arguments are all known."""
import platform

import pytest

from helpers.value_programs import CProgram, RustProgram, record_every_step
from helpers.value_reports import values

pytestmark = [pytest.mark.once,
              pytest.mark.skipif(platform.machine() != "x86_64", reason="the stepper reads x86-64 registers")]


def read_every_step(sonde, compile, compiler, level, seed, only=None):
    """Returns the program, and what sonde says at all its steps and at its entries."""
    program = (RustProgram if compiler == "rustc" else CProgram)(seed, 60, only)
    source = sonde.directory / f"made{program.suffix}"
    source.write_text(program.text)
    record_every_step(compile, compile(source, f"{level} {program.flags}", compiler), sonde.directory)
    return program, values(sonde, "-i", "steps.data"), values(sonde, "-i", "entries.data")


@pytest.mark.parametrize("compiler, level, seed, only", [
    ("gcc", "-O3", 4, "f7 f17"),  # an inlined struct's slot is never filled; a shift by a negative count
    ("gcc", "-O3", 2, "f54"),  # a struct's register is reused
    ("gcc", "-O2", 3, "f31"),  # a slot is named before it is stored to
    ("gcc", "-O2", 17, "f48"),  # a tail call's arguments overwrite a parameter
    ("clang", "-O2", 1, "f46"),  # a spilled operand is not loaded; a later piece is in a frame that is gone
    ("clang", "-O2", 4, "f4 f24"),  # half a struct is not passed; an inlined struct is not copied
    ("rustc", "-Copt-level=3", 4, "f27")])  # an addition is applied twice
def test_what_the_compiler_describes_wrongly_is_not_shown(sonde, compile, compiler, level, seed, only):
    program, steps, entries = read_every_step(sonde, compile, compiler, level, seed, only.split())
    right, wrong = program.judge(steps)
    assert wrong == program.judge(entries)[1] == [] and right > 10


def test_unoptimised_rust_has_its_arguments_after_options_and_tuples(sonde, compile):
    program, steps, entries = read_every_step(sonde, compile, "rustc", "-Copt-level=0", 1, [f"f{i}" for i in range(20)])
    assert program.judge(steps)[1] == program.judge(entries)[1] == []
    scalars = [parameter for function in entries.json["functions"] for parameter in function["parameters"]
               if parameter["type"] in program.scalars]
    assert len(scalars) > 10 and [parameter for parameter in scalars if parameter["unavailable"]] == []
