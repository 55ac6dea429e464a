"""libsonde-jit through ctypes, with the structs as they were first released. Never update them: they pin the ABI."""
import contextlib
import ctypes
import functools
from ctypes import POINTER, byref, c_char_p, c_size_t, c_uint8, c_uint32, c_uint64, c_void_p, sizeof

from helpers import support
from helpers.libsonde import structure

COUNTER = 1
KEEP_ADDRESS, THUMB = 1, 2
BAD_OPTION, BAD_RANGE = -2, -5


def fixed(**fields):
    return type("Structure", (ctypes.Structure,), {"_fields_": list(fields.items())})


Line = fixed(offset=c_uint32, line=c_uint32, column=c_uint32, call=c_uint32, file=c_char_p)
Call = fixed(name=c_char_p, file=c_char_p, line=c_uint32, caller=c_uint32)
Symbol = fixed(name=c_char_p, offset=c_uint32, length=c_uint32)
Code = structure((c_char_p, "name"), (c_uint64, "address"), (c_char_p, "bytes"), (c_size_t, "code_size"),
                 (POINTER(Line), "lines"), (c_size_t, "line_count"), (POINTER(Call), "calls"), (c_size_t, "call_count"),
                 (c_char_p, "eh_frame"), (c_size_t, "eh_frame_size"), (c_uint64, "eh_frame_address"),
                 (c_size_t, "spare_size"), (c_uint64, "since"))
DumpOptions = structure((c_char_p, "folder"), (c_uint64, "flags"))
ImageOptions = structure((c_uint32, "machine flags"), (POINTER(Symbol), "symbols"), (c_size_t, "symbol_count"),
                         (c_char_p, "build_id"), (c_size_t, "build_id_size"))
Layout = structure((c_uint64, "file_size code_offset code_address mapped_size build_id_size"),
                   (c_uint8 * 64, "build_id"))


@functools.cache
def library():
    loaded = ctypes.CDLL(str(support.BUILD / "libsonde-jit.so"))
    loaded.sonde_jit_now.restype = c_uint64
    loaded.sonde_jit_path.restype = c_char_p
    return loaded


def array(kind, rows):
    """The two members that stand for an array."""
    return (kind * len(rows))(*rows), len(rows)


def code(name, address, instructions, lines=(), calls=(), eh_frame=b"", **rest):
    return Code(sizeof(Code), name, address, instructions, len(instructions), *array(Line, lines), *array(Call, calls),
                eh_frame, len(eh_frame), **rest)


def image_options(machine=0, flags=0, symbols=(), build_id=b""):
    return ImageOptions(sizeof(ImageOptions), machine, flags, *array(Symbol, symbols), build_id, len(build_id))


def write_image(path, code, status=0, **options):
    layout = Layout(sizeof(Layout))
    assert library().sonde_elf_to_file(byref(code), byref(image_options(**options)), bytes(path),
                                       byref(layout)) == status
    return layout


def image_bytes(code, **options):
    start, size = c_void_p(), c_size_t()
    assert library().sonde_elf_to_buffer(byref(code), byref(image_options(**options)), byref(start), byref(size),
                                         None) == 0
    copy = ctypes.string_at(start, size.value)
    ctypes.CDLL(None).free(start)
    return copy


class Dump:
    def __init__(self, handle):
        self.handle = handle
        self.path = library().sonde_jit_path(handle).decode()

    def now(self):
        return library().sonde_jit_now(self.handle)

    def load(self, code):
        number = c_uint64()
        assert library().sonde_jit_load(self.handle, byref(code), byref(number)) == 0
        return number.value

    def move(self, number, old, new, size):
        assert library().sonde_jit_move(self.handle, *map(c_uint64, (number, old, new)), c_size_t(size)) == 0


@contextlib.contextmanager
def dump_in(directory, flags=0):
    handle = c_void_p()
    options = DumpOptions(sizeof(DumpOptions), bytes(directory), flags)
    assert library().sonde_jit_open(byref(options), byref(handle)) == 0
    try:
        yield Dump(handle)
    finally:
        library().sonde_jit_close(handle)
