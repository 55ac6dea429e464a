"""libsonde through ctypes, with the structs as they were first released. Never update them: they pin the ABI."""
import contextlib
import ctypes
from ctypes import POINTER, byref, c_char_p, c_int32, c_size_t, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p

from helpers import support

LINES, INLINES, MANGLED, RAW = 1, 2, 4, 8


def structure(*runs):
    """Each run is a type and the names of the members that have it. Every struct starts with its size."""
    fields = [(name, kind) for kind, names in ((c_size_t, "size"), *runs) for name in names.split()]
    return type("Structure", (ctypes.Structure,), {"_fields_": fields})


def list_of(kind):
    return POINTER(POINTER(kind))


Options = structure((c_uint64, "flags"), (c_uint32, "jobs max_stack"), (c_char_p, "symfs vmlinux kallsyms cache"))
Metadata = structure((c_char_p, "hostname os_release arch cpu_description recorder_version"),
                     (POINTER(c_char_p), "command_line"), (c_size_t, "command_line_count"),
                     (c_uint64, "memory reference_time reference_wall_time"), (c_uint32, "cpus_online big_endian"))
Event = structure((c_char_p, "name"), (c_void_p, "leader attr"), (c_size_t, "attr_size"),
                  (c_uint64, "sample_type lost"), (c_size_t, "index"))
Mapping = structure((c_uint64, "address length offset time"), (c_char_p, "path build_id"),
                    (c_uint64, "inode generation"), (c_uint32, "major minor protection flags"))
Frame = structure((c_uint64, "address"), (c_char_p, "symbol unnamed dso"), (c_uint64, "symbol_offset"),
                  (c_char_p, "file"), (c_uint32, "line inlined"))
Branch = structure((POINTER(Frame), "source target"), (c_uint64, "counters"), (c_uint32, "cycles"),
                   (c_uint8, "mispredicted predicted in_transaction aborted"),
                   (c_uint16, "type new_type speculation privilege"))
Counter = structure((POINTER(Event), "event"), (c_uint64, "id value lost period"))
Registers = structure((c_uint64, "abi mask"), (c_size_t, "count"), (POINTER(c_uint64), "values"),
                      (POINTER(c_char_p), "names"))
Sample = structure(
    (POINTER(Event), "event"), (c_char_p, "comm"), (c_int32, "pid tid cpu"), (c_uint32, "mode"),
    (c_uint64, "time ip period id stream_id"), (POINTER(Frame), "frame"), (list_of(Frame), "stack"),
    (c_size_t, "depth"), (c_char_p, "stack_end"), (c_uint64, "addr phys_addr"), (POINTER(Mapping), "data_mapping"),
    (c_uint64, "data_source transaction cgroup data_page_size code_page_size weight weight2 weight3"),
    (list_of(Counter), "counters"), (c_size_t, "counter_count"), (c_uint64, "time_enabled time_running"),
    (list_of(Branch), "branches"), (c_size_t, "branch_count"), (c_uint64, "branch_hardware_index"),
    (POINTER(Registers), "user_registers interrupt_registers"), (c_void_p, "raw user_stack aux"),
    (c_size_t, "raw_size user_stack_size aux_size"))
Record = structure((c_uint32, "type misc"), (c_void_p, "bytes"), (c_size_t, "length"), (c_uint64, "offset time"),
                   (POINTER(Event), "event"), (POINTER(Sample), "sample"))


class Failure(Exception):
    pass


def items(pointers, count):
    return [pointer.contents for pointer in pointers[:count]]


class Reader:
    def __init__(self):
        self.library = ctypes.CDLL(support.BUILD / "libsonde.so")
        self.handle = c_void_p()

    def call(self, name, result, *arguments):
        function = self.library["sonde_" + name]
        function.restype = result
        return function(*arguments)

    def check(self, name, *arguments):
        if error := self.call(name, c_void_p, *arguments):
            message = self.call("error_message", c_char_p, c_void_p(error))
            self.call("error_free", None, c_void_p(error))
            raise Failure(message.decode())

    def fetch(self, name, kind, *arguments):
        found = POINTER(kind)()
        self.check(name, self.handle, *arguments, byref(found))
        return found.contents if found else None

    def listed(self, name, result):
        found = []
        while item := self.call(name, result, self.handle, c_size_t(len(found))):
            found.append(item)
        return found

    def samples(self):
        return iter(lambda: self.fetch("next_sample", Sample), None)

    def records(self):
        return iter(lambda: self.fetch("next_record", Record), None)

    def mapping(self, pid, time, address):
        return self.fetch("find_mapping", Mapping, pid, c_uint64(time), c_uint64(address))

    def metadata(self):
        return self.call("get_metadata", POINTER(Metadata), self.handle).contents

    def feature(self, bit):
        size = c_size_t()
        start = self.call("get_feature", c_void_p, self.handle, bit, byref(size))
        return start and ctypes.string_at(start, size.value)

    def events(self):
        return [event.contents for event in self.listed("get_event", POINTER(Event))]

    def warnings(self):
        return [text.decode() for text in self.listed("get_warning", c_char_p)]


@contextlib.contextmanager
def opened(path, **options):
    """The cache is the recording's own directory, so that nothing in the user's home can change a result."""
    reader = Reader()
    settings = Options(size=ctypes.sizeof(Options), cache=bytes(path.parent), **options)
    reader.check("open", bytes(path), byref(settings), byref(reader.handle))
    try:
        yield reader
    finally:
        reader.call("close", None, reader.handle)
