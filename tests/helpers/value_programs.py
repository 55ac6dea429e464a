"""Makes up C and Rust programs whose every argument is known, and recordings with a sample at every instruction."""
import random
import re
import struct
import subprocess

from devkit import perfdata

STACK_SIZE = 768


class Program:
    """A forest of calls. No function assigns to a parameter, and each always gets the same arguments.

    A type is a name, and a value is a number, a list of values, or None for one that sonde does not show.
    """

    def __init__(self, seed, count, only=None):
        """Makes `count` functions. With `only`, it keeps just the trees that have one of those names."""
        self.chance = random.Random(seed)
        self.members = {}
        self.arguments = {}
        self.left = count
        self.lines = []
        self.begin()
        for number in range(12):
            kinds = [*self.scalars, *self.scalars, *list(self.members)[:2]]
            members = self.chance.choices(kinds, k=self.chance.randint(1, 2 if number < 2 else 4))
            self.members[self.declare(f"s{number}", members)] = members
        calls = []
        while self.left:
            start, known = len(self.lines), set(self.arguments)
            calls.append(self.call([], 0))
            if only and not set(only) & (set(self.arguments) - known):
                del self.lines[start:], calls[-1]
        self.end(calls)
        self.text = "\n".join(self.lines) + "\n"

    def value(self, type):
        if type in self.members:
            return [self.value(member) for member in self.members[type]]
        if type in self.opaque:
            return None
        bits = self.scalars[type]
        return self.chance.getrandbits(bits) * (1 if type[0] == "u" else self.chance.choice([1, -1]))

    def parts(self, type, value, path):
        yield type, value, path
        for i, member in enumerate(self.members.get(type, [])):
            yield from self.parts(member, value[i], path + self.selector(type, i))

    def argument(self, at_hand):
        if at_hand and self.chance.random() < 0.4:
            return self.chance.choice(at_hand)
        type = self.chance.choice([*self.scalars, *self.members, *self.opaque])
        value = self.value(type)
        return type, value, self.literal(type, value)

    def statement(self, parts, depth):
        a, b = self.chance.choices([path for type, _, path in parts if type in self.scalars] or ["1"], k=2)
        if self.left and depth < 3 and self.chance.random() < 0.3:
            return self.call(parts, depth + 1)
        return self.chance.choice(self.statements).format(a=a, b=b)

    def call(self, at_hand, depth):
        """Defines a function, and returns a statement that calls it."""
        self.left -= 1
        name = f"f{self.left}"
        arguments = [self.argument(at_hand) for _ in range(self.chance.randint(1, 5))]
        self.arguments[name] = [value for _, value, _ in arguments]
        parts = [part for i, (type, value, _) in enumerate(arguments) for part in self.parts(type, value, f"p{i}")]
        body = "\n\t".join(self.statement(parts, depth) for _ in range(self.chance.randint(1, 5)))
        self.define(name, [type for type, _, _ in arguments], body)
        call = f"{name}({', '.join(text for _, _, text in arguments)});"
        return self.chance.choice([call, call, self.loop.format(call)])

    def judge(self, result):
        """Returns how many numbers were shown rightly, and the wrong values as (function, parameter, text)."""
        right, wrong = 0, []
        for function in result.json["functions"]:
            arguments = self.arguments.get(function["symbol"].split("::")[-1])
            for parameter in function["parameters"] if arguments and function["shows"] != "registers" else []:
                for shown in parameter["values"]:
                    words = re.findall(r"(?<!\w)-?\d+|[{}]|<unavailable>", shown["value"])
                    count = count_agreeing(words, arguments[int(parameter["name"][1:])])
                    right += (count or 0) * shown["count"]
                    if count is None:
                        wrong.append((function["symbol"], parameter["name"], shown["value"]))
        return right, wrong


class CProgram(Program):
    suffix = ".c"
    flags = "-g -no-pie -w"
    scalars = {"signed char": 7, "short": 15, "int": 31, "unsigned": 31, "long": 62}
    opaque = {}
    linkages = ["static inline __attribute__((always_inline))", "static inline", "static", "",
                "static __attribute__((noinline))", "__attribute__((noinline))"]
    loop = "for (long i = 0, n = two; i < n; i++) {}"
    statements = ["sink = {a};", "sink += {a} ^ {b};", "touch({a});", "far({b});",
                  loop.format("sink ^= (unsigned long){a} * i + {b};"), "if (zero) far({a}); else sink = {b} / 3;"]

    def begin(self):
        self.lines += ["#include <unistd.h>", "volatile long sink, zero, two = 2;",
                       '__attribute__((noinline)) void touch(long n) { __asm__ volatile("" : : "r"(n) : "memory"); }',
                       "void (*volatile far)(long) = touch;"]

    def declare(self, name, members):
        self.lines.append(f"struct {name} {{ {' '.join(f'{type} m{i};' for i, type in enumerate(members))} }};")
        return f"struct {name}"

    def selector(self, type, index):
        return f".m{index}"

    def literal(self, type, value):
        if type in self.members:
            return f"({type}){{ {', '.join(map(self.literal, self.members[type], value))} }}"
        return f"{value}" + self.chance.choice(["", " + zero", " + zero"])

    def define(self, name, types, body):
        parameters = ", ".join(f"{type} p{i}" for i, type in enumerate(types))
        self.lines.append(f"{self.chance.choice(self.linkages)} void {name}({parameters})\n{{\n\t{body}\n}}")

    def end(self, calls):
        self.lines += [f"__attribute__((noinline)) void root{i}(void) {{ {call} }}" for i, call in enumerate(calls)]
        roots = " ".join(f"root{i}();" for i in range(len(calls)))
        self.lines.append(f'int main(void) {{ __asm__ volatile("int3"); {roots} _exit(0); }}')


class RustProgram(Program):
    suffix = ".rs"
    flags = "-g -Awarnings -Cpanic=abort -Coverflow-checks=off -Crelocation-model=static -lc"
    scalars = {"i8": 7, "i16": 15, "i32": 31, "u32": 31, "i64": 62, "i128": 100}
    opaque = {"Option<u32>": "Some(77)", "Option<u64>": "None", "Option<u8>": "Some(7)", "()": "()",
              "Option<&'static u8>": "Some(&7)", "Option<(u64, u64)>": "Some((77, 78))", "&'static str": '"text"',
              "Result<u32, u64>": "Ok(77)", "f64": "0.5"}
    linkages = ["#[inline(always)]", "", "#[inline(never)]", "#[inline(never)]"]
    loop = "{{ let mut i = 0; while i < TWO {{ {} i += 1; }} }}"
    statements = ["SINK = {a} as i64;", "SINK += {a} as i64 ^ {b} as i64;", "touch({a} as i64);", "FAR({b} as i64);",
                  "if ZERO != 0 {{ FAR({a} as i64) }} else {{ SINK = {b} as i64 / 4 }}"]

    def begin(self):
        self.lines += ["#![no_std]", "#![no_main]", 'extern "C" { fn _exit(status: i32) -> !; }',
                       "#[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }",
                       "#[no_mangle] fn rust_eh_personality() {}",
                       "static mut SINK: i64 = 0; static mut ZERO: i64 = 0; static mut TWO: i64 = 2;",
                       '#[inline(never)] unsafe fn touch(n: i64) { core::arch::asm!("/* {} */", in(reg) n); }',
                       "static mut FAR: unsafe fn(i64) = touch;"]

    def declare(self, name, members):
        fields = "".join(f"{type}, " for type in members)
        if self.chance.random() < 0.5:
            return f"({fields})"
        self.lines.append(f"#[derive(Clone, Copy)] struct {name}({fields});")
        return name

    def selector(self, type, index):
        return f".{index}"

    def literal(self, type, value):
        if type in self.members:
            fields = "".join(f"{text}, " for text in map(self.literal, self.members[type], value))
            return f"{'' if type[0] == '(' else type}({fields})"
        return self.opaque.get(type) or f"{value}" + self.chance.choice(["", *[f" + ZERO as {type}"] * 2])

    def define(self, name, types, body):
        body += f"\n\tSINK ^= {len(self.lines)};"  # rustc merges equal functions
        parameters = ", ".join(f"p{i}: {type}" for i, type in enumerate(types))
        self.lines.append(f"{self.chance.choice(self.linkages)} unsafe fn {name}({parameters})\n{{\n\t{body}\n}}")

    def end(self, calls):
        self.lines += [f"#[inline(never)] unsafe fn root{i}() {{ {call} }}" for i, call in enumerate(calls)]
        roots = " ".join(f"root{i}();" for i in range(len(calls)))
        self.lines.append('#[no_mangle] unsafe extern "C" fn main() { '
                          "core::hint::black_box((&raw mut SINK, &raw mut ZERO, &raw mut TWO, &raw mut FAR)); "
                          f'core::arch::asm!("int3"); {roots} _exit(0) }}')


def count_agreeing(words, value):
    """Takes one value's words from the list. None if a number is wrong."""
    if value is None:
        return 0
    word = words.pop(0)
    if word != "{":
        return 0 if word == "<unavailable>" else 1 if word == str(value) else None
    counts = [count_agreeing(words, member) for member in value]
    words.pop(0)
    return None if None in counts else sum(counts)


def record_every_step(compile, program, directory):
    """Writes steps.data, as if a timer had hit each instruction, and entries.data, as if from breakpoints.

    The program is not position-independent, and has an int3 where the samples start.
    """
    steps = subprocess.check_output([compile("values_stepper.c"), str(STACK_SIZE), program])
    headers = subprocess.check_output(["readelf", "-lsW", program], text=True)
    entries = {int(address, 16) for address in re.findall(r"(\w+) +\d+ FUNC", headers)}
    offset, start, size = (int(word, 16) for word in re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) .* R E", headers).groups())
    common = dict(sample_type=perfdata.BASIC | perfdata.Sample.REGS_USER | perfdata.Sample.STACK_USER,
                  regs_user=0xff01ff, stack_user=STACK_SIZE)
    for name, event in ("steps", perfdata.Event(**common)), ("entries", perfdata.Event(type=5, bp_type=4, **common)):
        recording = perfdata.Recording([event])
        recording.mmap(1, start & -4096, size + start % 4096, str(program), offset=offset & -4096)
        for time, (*registers, stack) in enumerate(struct.iter_unpack(f"<17Q{STACK_SIZE}s", steps), 1):
            if name == "steps" or registers[8] in entries:
                recording.sample(1, registers[8], time=time, regs_user=registers, stack=stack)
        recording.write(directory / f"{name}.data")
