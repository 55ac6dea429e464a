"""The offsets that sonde uses for each CPython, against what a compiler makes of that version's own headers."""
import re
import struct
import subprocess
from pathlib import Path

import pytest

from helpers import support
from helpers.cpython import DEBIAN, PROGRAMS, VERSIONS, evaluate, interpreter, minor_of, step

pytestmark = pytest.mark.long
LAYOUT_H = (support.ROOT / "src/runtime/python/layout.h").read_text()
OFFSETS_START = 32  # in struct python_layout
HEADERS = ("frameobject.h", "internal/pycore_runtime.h", "internal/pycore_interp.h", "internal/pycore_frame.h",
           "internal/pycore_interpframe_structs.h")
# These are behind pthread types, and each process publishes its own.
PUBLISHED = ("runtime.interpreters_head", "interpreter.next", "interpreter.threads_head", "interpreter.gil")


def members():
    """The names in struct python_offsets, in order."""
    text = re.sub(r"/\*.*?\*/", "", LAYOUT_H, flags=re.S).split("struct python_offsets {")[1].split("\n};")[0]
    return [f"{group}.{name}" for body, group in re.findall(r"struct {(.*?)} (\w+);", text, re.S)
            for name in re.findall(r"(\w+)[,;]", body)]


def expressions(minor, is_free_threaded):
    """For each member and constant, a C expression. What a version lacks is 0."""
    def by_version(kind, **names):
        """`v11="x"` gives the member from 3.11 on, and None says that it is gone."""
        name = [None, *(name for version, name in names.items() if int(version[1:]) <= minor)][-1]
        return f"offsetof({kind}, {name})" if name else "0"

    frame = "PyFrameObject" if minor < 11 else "_PyInterpreterFrame"
    cframe = "CFrame" if minor < 11 else "_PyCFrame"
    tlbc = 14 if is_free_threaded else 99
    return {
        "runtime.interpreters_head": by_version("_PyRuntimeState", v9="interpreters.head"),
        "runtime.gil": by_version("_PyRuntimeState", v9="ceval.gil", v12=None),
        "interpreter.next": by_version("PyInterpreterState", v9="next"),
        "interpreter.threads_head": by_version("PyInterpreterState", v9="tstate_head", v11="threads.head"),
        "interpreter.gil": by_version("PyInterpreterState", v12="ceval.gil"),
        "gil.cond": by_version("struct _gil_runtime_state", v9="cond"),
        "state.frame": by_version("PyThreadState", v9="frame", v11=None, v13="current_frame"),
        "state.cframe": by_version("PyThreadState", v10="cframe", v13=None),
        **{f"state.{name}": by_version("PyThreadState", v9=name) for name in ("thread_id", "id", "gilstate_counter")},
        **{f"state.{name}": by_version("PyThreadState", v11=name) for name in ("datastack_chunk", "datastack_top")},
        "state.current_executor": by_version("PyThreadState", v14="current_executor"),
        "cframe.current_frame": by_version(cframe, v11="current_frame", v13=None),
        "cframe.previous": by_version(cframe, v10="previous", v13=None),
        "frame.previous": by_version(frame, v9="f_back", v11="previous"),
        "frame.code": by_version(frame, v9="f_code", v13="f_executable"),
        "frame.instruction": by_version(frame, v9="f_lasti", v11="prev_instr", v13="instr_ptr"),
        "frame.localsplus": by_version(frame, v9="f_localsplus", v11="localsplus"),
        "frame.generator": by_version(frame, v9="f_gen", v11=None),
        "frame.saved_stack": by_version(frame, v9="f_stacktop", v10="f_stackdepth", v11=None),
        "frame.state": by_version(frame, v10="f_state", v11=None),
        "frame.owner": by_version(frame, v11="owner"),
        "frame.is_entry": by_version(frame, v11="is_entry", v12=None),
        "frame.tlbc_index": by_version(frame, **{f"v{tlbc}": "tlbc_index"}),
        "code.filename": by_version("PyCodeObject", v9="co_filename"),
        "code.name": by_version("PyCodeObject", v9="co_name", v11="co_qualname"),
        "code.linetable": by_version("PyCodeObject", v9="co_lnotab", v10="co_linetable"),
        "code.firstlineno": by_version("PyCodeObject", v9="co_firstlineno"),
        "code.firsttraceable": by_version("PyCodeObject", v11="_co_firsttraceable"),
        "code.code_adaptive": by_version("PyCodeObject", v11="co_code_adaptive"),
        "code.tlbc": by_version("PyCodeObject", **{f"v{tlbc}": "co_tlbc"}),
        "object.type": by_version("PyObject", v9="ob_type"),
        "object.size": by_version("PyVarObject", v9="ob_size"),
        "bytes.sval": by_version("PyBytesObject", v9="ob_sval"),
        "unicode.length": by_version("PyASCIIObject", v9="length"),
        "unicode.state": by_version("PyASCIIObject", v9="state"),
        "unicode.ascii_size": "sizeof(PyASCIIObject)",
        "unicode.compact_size": "sizeof(PyCompactUnicodeObject)",
        **{f"PYTHON_STATE_{name.upper()}": by_version("PyThreadState", v9=name) for name in ("prev", "next", "interp")},
        **({"PYTHON_CHUNK_SIZE": "offsetof(_PyStackChunk, size)", "PYTHON_CHUNK_DATA": "offsetof(_PyStackChunk, data)",
            "PYTHON_OWNER_THREAD": "FRAME_OWNED_BY_THREAD", "PYTHON_OWNER_GENERATOR": "FRAME_OWNED_BY_GENERATOR"}
           if minor >= 11 else {}),
        **({"PYTHON_OWNER_ENTRY": f"FRAME_OWNED_BY_{'CSTACK' if minor < 14 else 'INTERPRETER'}"}
           if minor >= 12 else {}),
        "last futex": "offsetof(struct _gil_runtime_state, switch_mutex) - offsetof(struct _gil_runtime_state, cond)",
        "GIL's end": "sizeof(struct _gil_runtime_state) - offsetof(struct _gil_runtime_state, cond)",
    }


def compiled_values(directory, python, prefix):
    """The expressions' values, and where the bits of a string's state are. Nothing is run."""
    include = Path(evaluate(python, "sysconfig.get_config_var('INCLUDEPY')"))
    wanted = expressions(minor_of(python), "t" in evaluate(python, "sys.abiflags"))
    source = "".join(f"#include <{name}>\n" for name in ("Python.h", "stddef.h", *HEADERS)
                     if name not in HEADERS or (include / name).exists())
    source += (f'__attribute__((section(".values"))) const struct {{ PyASCIIObject text; int values[{len(wanted)}]; }} '
               f'all = {{ {{ .state = {{ .kind = 1, .compact = 1 }} }}, {{ {", ".join(wanted.values())} }} }};')
    subprocess.run([f"{prefix}gcc", "-c", "-xc", "-", "-o", "values.o", "-DPy_BUILD_CORE", f"-I{include}",
                    f"-I{include}/internal", f"-I{include}/internal/mimalloc"], input=source, text=True, cwd=directory,
                   check=True)
    subprocess.run([f"{prefix}objcopy", "-Obinary", "-j.values", "values.o", "values"], cwd=directory, check=True)
    data = (directory / "values").read_bytes()
    start = int(evaluate(python, "sys.getsizeof('') - 1"))
    values = dict(zip(wanted, struct.unpack_from(f"{len(wanted)}i", data, start)))
    [state] = struct.unpack_from("I", data, values["unicode.state"])
    values["unicode.kind_bit"] = [0b1001 << bit for bit in range(28)].index(state)
    return values


@pytest.mark.parametrize("build, prefix", [(DEBIAN, ""), ("debug", ""), *(
    (version, prefix) for version in VERSIONS for prefix in ("", "aarch64-linux-gnu-"))])
def test_the_layout_is_that_of_the_headers(tmp_path, build, prefix):
    python = interpreter(build)
    layout = step(tmp_path, python, PROGRAMS / "idle_threads.py", 0)[0]
    used = dict(zip(members(), struct.unpack_from(f"{len(members())}I", layout, OFFSETS_START)))
    constants = {name: int(value) for name, value in re.findall(r"(PYTHON_\w+) = (\d+)", LAYOUT_H)}
    expected = compiled_values(tmp_path, python, prefix)
    assert expected.pop("last futex") < constants["PYTHON_GIL_FUTEXES_SIZE"] <= expected.pop("GIL's end")
    if prefix and minor_of(python) >= 13:
        expected |= {name: used[name] for name in PUBLISHED}
    assert used | {name: constants[name] for name in expected.keys() & constants.keys()} == expected
