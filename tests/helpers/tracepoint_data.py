"""A constructed recording of one constructed tracepoint."""
from devkit.perfdata import BASIC, Event, Feature, Recording, Sample, padded

ID = 300
FIELDS = """name: knock
ID: 300
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;
\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;

\tfield:int level;\toffset:8;\tsize:4;\tsigned:1;
\tfield:__data_loc char[] door;\toffset:12;\tsize:4;\tsigned:1;
\tfield:void * where;\toffset:16;\tsize:8;\tsigned:0;
\tfield:u16 taps[2];\toffset:24;\tsize:4;\tsigned:0;
\tfield:char who[4];\toffset:28;\tsize:4;\tsigned:1;

print fmt: """
PRINT = '"%s knocks at %s: %d, %u", REC->who, __get_str(door), REC->level, REC->taps[1]'
SIMPLEPERF_TRACING_DATA, HEADER_TRACING_DATA = 32777, 66


def tracing_data(recording, description):
    def sized(data):
        return recording.pack("Q", len(data)) + data

    return (b"\x17\x08Dtracing0.6\0" + recording.pack("BBI", recording.order == ">", 8, 4096) +
            b"header_page\0" + sized(b"") + b"header_event\0" + sized(b"") + recording.pack("II", 0, 1) +
            b"house\0" + recording.pack("I", 1) + sized(description) + recording.pack("IIQ", 0, 0, 0))


def payload(recording, level=-5, door=32 | 4 << 16):
    return recording.pack("H2xiiIQHH4s4s", ID, 7, level, door, 0xBEEF, 1, 2, b"anna", b"a\nb")


def knocks(path, description=(FIELDS + PRINT).encode(), order="<", stored="feature", payloads=None):
    recording = Recording([Event(type=2, config=ID, sample_type=BASIC | Sample.RAW)], order)
    del recording.features[Feature.EVENT_DESC]
    data = padded(tracing_data(recording, description))
    if stored == "feature":
        recording.features[Feature.TRACING_DATA] = data
    elif stored == "pipe":
        recording.records.append(recording.framed(HEADER_TRACING_DATA, recording.pack("I4x", len(data))) + data)
    elif stored == "simpleperf":
        recording.tool_record(SIMPLEPERF_TRACING_DATA, recording.pack("I", len(data)) + data + bytes(4))
    for raw in payloads or [payload(recording)]:
        recording.sample(7, 0x400000, time=1, raw=raw)
    return recording.write(path / "perf.data", pipe=stored == "pipe")
