"""`sonde values` at every instruction of generated programs, whose arguments are all known."""
import platform

import pytest

from value_programs import CProgram, RustProgram, record_every_step
from value_reports import values

pytestmark = [pytest.mark.once,
              pytest.mark.skipif(platform.machine() != "x86_64", reason="the stepper reads x86-64 registers")]


def read_every_step(sonde, compile, compiler, level, seed):
    """Returns the program, and what sonde says at all its steps and at its entries."""
    program = (RustProgram if compiler == "rustc" else CProgram)(seed, 60)
    source = sonde.folder / f"made{program.suffix}"
    source.write_text(program.text)
    record_every_step(compile, compile(source, f"{level} {program.flags}", compiler), sonde.folder)
    return program, values(sonde, "-i", "steps.data"), values(sonde, "-i", "entries.data")


def parameters_of(result):
    return [parameter for function in result.json["functions"] for parameter in function["parameters"]]


@pytest.mark.parametrize("compiler, level, seed", [
    ("gcc", "-O3", 4),  # an inlined struct's slot is never filled; a shift by a negative count
    ("gcc", "-Os", 27),  # a tail call's arguments overwrite a parameter
    ("gcc", "-O2", 3),  # a register is reused; a slot is named before it is stored to
    ("clang", "-O2", 1),  # a spilled operand is not loaded; a later piece is in a frame that is gone
    ("rustc", "-Copt-level=3", 4)])  # arithmetic is applied twice
def test_what_the_compiler_describes_wrongly_is_not_shown(sonde, compile, compiler, level, seed):
    program, steps, entries = read_every_step(sonde, compile, compiler, level, seed)
    (current, wrong_current), (passed, wrong_passed) = program.judge(steps), program.judge(entries)
    assert wrong_current == wrong_passed == []
    assert current > 1000 and passed > 30
    assert any("doubtful" in parameter["unavailable"] for parameter in parameters_of(steps))


def test_unoptimised_rust_has_its_arguments_after_options_and_tuples(sonde, compile):
    program, steps, entries = read_every_step(sonde, compile, "rustc", "-Copt-level=0", 1)
    assert program.judge(steps)[1] == program.judge(entries)[1] == []
    scalars = [parameter for parameter in parameters_of(entries) if parameter["type"] in program.scalars]
    assert len(scalars) > 30 and [parameter for parameter in scalars if parameter["unavailable"]] == []
