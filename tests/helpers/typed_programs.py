"""Programs in C, C++, Rust and Go that work on random structs in the usual ways.

Each prints where its objects and their members are, so the field at an address is known without any DWARF. It
then calls each of its kernels once, between two SIGUSR1.
"""
import random
import re
from collections import namedtuple

COUNT = 19  # of the objects of each type, enough for a vectorised loop and its remainder
Member = namedtuple("Member", "name kind length")  # the kind is a number's or a struct's; the length 0 or an array's
Struct = namedtuple("Struct", "name members other")  # each also has `next`, and `other`, which points to an earlier one

NUMBERS = {"u8": ("unsigned char", "u8", "uint8"), "i16": ("short", "i16", "int16"), "i32": ("int", "i32", "int32"),
           "i64": ("long", "i64", "int64"), "f32": ("float", "f32", "float32"), "f64": ("double", "f64", "float64")}

# A and B are ways to numbers in an S, and C in its other type O. They may use the index `i`.
C_KERNELS = [
    "for (S *p = all; p; p = p->next) sum += p->A + p->B;",
    "for (i = 0; i < n; i++) all[i].A += all[i].B;",
    "for (S *p = all, *end = all + n; p < end; p++, i++) sum += p->A * p->B;",
    "for (i = n - 1; i > 0; i--) all[i].A = all[i - 1].B;",
    "for (i = 0; i < n; i++) sum += all[i * 7 % n].other->C;",
    "for (i = 0; i < n; i++) others[i].C = all[i].A;",
    "for (i = 0; i < n; i++) sum += global_S[i].A++;",
    "for (i = 0; i < n; i++) sum += find_S(i)->A;",
    "for (i = 0; i < n; i++) sum += table_S[i]->B;",
    "for (i = 0; i < n; i++) { S *p = i & 1 ? all : all[i].next; if (p) sum += p->A; else others->C = 1; }",
    "void *erased = hide(all); S *p = (S *)erased; for (i = 0; i < n; i++) { p->A += 1; hide(0); }",
    "for (i = 0; i < n; i++) sum += visit_S(&all[i], i) + visit_O(all[i].other, i);",
    "for (i = 0; i < n; i++) switch (i % 6) { case 0: all[i].A = 1; break; case 1: sum += others[i].C; break; "
    "case 2: sum += all->B; break; case 3: hide(all); break; case 4: all[i].other->C = 2; break; default: sum++; }",
    "S *a = all->next, *b = a->next, *c = b->next, *d = c->next; O *e = a->other, *f = b->other, *g = c->other; "
    "for (i = 0; i < n; i++) { hide(0); sum += a->A + b->B + c->A + d->B + e->C + f->C + g->C + all[i].B; }",
    "all[1].A = all[2].B; sum += others[3].C;",
    "S copy = all[n / 2]; hide(&copy); all[n / 3].A = copy.B;",
    "for (int j = 0; j < n; j += 5) for (i = 0; i < 4; i++) sum += all[j].A * others[j + i].C;",
    "for (i = 0; i < n; i++) sum += ((S *)hide(all))[i].A + ((O *)hide(others))->C;",
    "for (i = 0; i < n; i++) sum += ((S *)((char *)&all[i].other - offsetof(S, other)))->A;",
    "for (i = 0; i < n; i++) { O **link = (O **)hide(&all[i].other); "
    "sum += ((S *)((char *)link - offsetof(S, other)))->A; }",
]
CXX_KERNELS = [
    "for (auto &item : vector_S) sum += item.A + item.B;",
    "for (i = 0; i < n; i++) vector_S[i].A += vector_O[i].C;",
    "std::for_each(vector_S.begin(), vector_S.end(), [&](S &item) { item.A = item.other->C; i++; });",
    "for (auto at = vector_S.rbegin(); at != vector_S.rend(); ++at) sum += at->B;",
    "for (i = 0; i < n; i++) sum += hide(0) ? 0 : shared_S->A + unique_S->B;",
    "for (auto &entry : map_S) sum += entry.second.A;",
    "for (auto &item : list_S) item.B += 1;",
]
RUST_KERNELS = [
    "for item in all.iter() { sum += item.A as f64 + item.B as f64; }",
    "for i in 0..n { all[i].A = all[i].B as _; }",
    "for (item, with) in all.iter_mut().zip(others.iter()) { item.A = with.C as _; }",
    "let mut at = &all[0]; while let Some(next) = at.next { sum += next.A as f64; at = next; }",
    "for i in 0..n { sum += all[i * 7 % n].other.unwrap().C as f64; }",
    "sum = all.iter().enumerate().rev().map(|(i, item)| item.B as f64).sum();",
    "for i in 1..n { sum += find_S(all, i).A as f64 + others[i - 1].C as f64; }",
    "for pair in all.chunks_exact_mut(2) { pair[1].A = pair[0].B as _; }",
]
GO_KERNELS = [
    "for p := &all[0]; p != nil; p = p.next { sum += float64(p.A) + float64(p.B) }",
    "for i = range all { all[i].A++ }",
    "for i = 0; i < n; i++ { sum += float64(all[i*7%n].other.C) }",
    "for _, item := range all { sum += float64(item.B) }",
    "for i = 1; i < n; i++ { sum += float64(others[i-1].C) * float64(global_S[i].A) }",
    "for i = 0; i < n; i++ { sum += float64(find_S(i).A); all[i].other = &others[i] }",
    "for i = 0; i < n; i++ { sum += all[i].visit(i) + all[i].other.visit(i) }",
    "func() { for i = 0; i < n; i++ { p := &all[i]; hide(); p.B++ } }()",
]


def structs_of(choice):
    structs = []
    for number in range(6):
        members = []
        for index in range(choice.randint(2, 7)):
            nests = structs and choice.random() < 0.25
            kind = choice.choice(structs[:2]).name if nests else choice.choice(list(NUMBERS))
            members.append(Member(f"m{number}{index}", kind, choice.choice([0, 0, 0, 2, 3, 8][:5 if nests else 6])))
        structs.append(Struct(f"S{number}", members, choice.choice(structs).name if structs else "S0"))
    return {struct.name: struct for struct in structs}


class Writer:
    def __init__(self, seed):
        self.choice = random.Random(seed)
        self.structs = structs_of(self.choice)

    def way(self, name):
        member = self.choice.choice(self.structs[name].members)
        way = member.name
        if member.length:
            way += self.choice.choice([f"[i % {member.length}]", f"[{self.choice.randrange(member.length)}]"])
        return way if member.kind in NUMBERS else f"{way}.{self.way(member.kind)}"

    def fill(self, template, struct):
        words = {"S": struct.name, "O": struct.other, "A": self.way(struct.name), "B": self.way(struct.name),
                 "C": self.way(struct.other)}
        return re.sub(r"(?<![A-Za-z0-9])[SOABC]\b", lambda letter: words[letter[0]], template)

    def each(self, template):
        return "\n".join(self.fill(template, struct) for struct in self.structs.values())

    def members(self, struct, column, plain, array, links):
        lines = [(array if member.length else plain).format(
            name=member.name, kind=NUMBERS[member.kind][column] if member.kind in NUMBERS else member.kind,
            length=member.length) for member in struct.members] + [self.fill(link, struct) for link in links]
        self.choice.shuffle(lines)
        return "\n".join(lines)

    def layouts(self, template):
        return "\n".join(self.fill(template, struct).replace("NAME", name) for struct in self.structs.values()
                         for name in [member.name for member in struct.members] + ["next", "other"])

    def kernels(self, bodies, definition, call):
        """Returns the definitions and the calls."""
        chosen = [(f"kernel_{number}", body, self.choice.choice(list(self.structs.values())[1:]))
                  for number, body in enumerate(bodies * 2)]
        return ["\n".join(self.fill(text.replace("BODY", body).replace("NAME", name), struct)
                          for name, body, struct in chosen) for text in (definition, call)]

    def c(self, is_cxx=False):
        definitions, calls = self.kernels(
            C_KERNELS + CXX_KERNELS * is_cxx,
            "APART double NAME(S *all, O *others, int n) { double sum = 0; int i = 0;\nBODY\nreturn sum + i; }",
            "total += NAME(global_S, global_O, count);")
        types = "\n".join(
            f"typedef struct {name} {name}; struct {name} {{\n"
            + self.members(struct, 0, "{kind} {name};", "{kind} {name}[{length}];", ["S *next;", "O *other;"]) + "};"
            for name, struct in self.structs.items())
        headers = ["signal.h", "stddef.h", "stdio.h", "stdlib.h"] + ["algorithm", "list", "map", "memory",
                                                                     "vector"] * is_cxx
        containers = self.each("std::vector<S> vector_S; std::list<S> list_S; std::map<int, S> map_S; "
                               "std::shared_ptr<S> shared_S; std::unique_ptr<S> unique_S;")
        filling = self.each("vector_S.assign(global_S, global_S + count); list_S.resize(3); map_S[1]; map_S[2]; "
                            "shared_S = std::make_shared<S>(); unique_S.reset(new S()); "
                            'SHOW("S", vector_S.data(), count); SHOW("S", &*shared_S, 1); SHOW("S", &*unique_S, 1); '
                            'for (auto &item : list_S) SHOW("S", &item, 1); '
                            'for (auto &entry : map_S) SHOW("S", &entry.second, 1);')
        return "\n".join([
            *(f"#include <{header}>" for header in headers), "#define APART __attribute__((noinline))",
            '#define SHOW(name, at, count) printf("object %s %p %zu %d\\n", name, (void *)(at), sizeof(*(at)), count)',
            types, f"volatile int count = {COUNT}; volatile double total;",
            'APART void *hide(void *pointer) { __asm__ volatile("" : "+r"(pointer) : : "memory"); return pointer; }',
            self.each("S *global_S, **table_S; APART S *find_S(int i) { return (S *)hide(global_S + i); }\n"
                      "static inline double visit_S(const S *item, int i) { return item->A; }"),
            containers * is_cxx, definitions, "int main(void) {",
            self.each('global_S = (S *)calloc(count, sizeof(S)); table_S = (S **)calloc(count, sizeof(S *)); '
                      'SHOW("S", global_S, count); for (int i = 0; i < count; i++) { table_S[i] = global_S + i; '
                      "global_S[i].next = i + 1 < count ? global_S + i + 1 : 0; global_S[i].other = global_O + i; }"),
            filling * is_cxx,
            self.layouts('printf("member S NAME %zu %zu\\n", offsetof(S, NAME), sizeof(global_S->NAME));'),
            "fflush(stdout); raise(SIGUSR1);", calls, "raise(SIGUSR1); }"]).replace(
                "int main(void) {", "int main(void) { signal(SIGUSR1, SIG_IGN);")

    def cc(self):
        return self.c(is_cxx=True)

    def rs(self):
        definitions, calls = self.kernels(
            RUST_KERNELS, "#[inline(never)] fn NAME(all: &mut Vec<S>, others: &[O], n: usize) -> f64 { "
            "let mut sum = 0.0; let i = n / 2;\nBODY\nsum + line!() as f64 }",
            f"black_box(NAME(black_box(&mut all_S), black_box(&all_O), black_box({COUNT})));")
        types = "\n".join(
            f"struct {name} {{\n" + self.members(struct, 1, "{name}: {kind},", "{name}: [{kind}; {length}],",
                                                 ["next: Option<&'static S>,", "other: Option<&'static O>,"]) + "}"
            for name, struct in self.structs.items())
        return "\n".join([
            "#![allow(warnings)]\nuse std::hint::black_box; use std::mem::*;",
            'extern "C" { fn raise(signal: i32) -> i32; }', types,
            self.each("#[inline(never)] fn find_S(all: &[S], i: usize) -> &S { black_box(&all[i]) }"),
            definitions, "fn main() { unsafe {",
            self.each(f"let mut all_S: Vec<S> = (0..{COUNT}).map(|_| zeroed()).collect(); "
                      f'println!("object S {{:p}} {{}} {COUNT}", all_S.as_ptr(), size_of::<S>()); '
                      f"for i in 0..{COUNT} {{ all_S[i].other = all_O.as_ptr().add(i).as_ref(); "
                      "if i > 0 { all_S[i - 1].next = all_S.as_ptr().add(i).as_ref(); } }"),
            self.layouts('println!("member S NAME {} {}", &all_S[0].NAME as *const _ as usize - all_S.as_ptr() as '
                         "usize, size_of_val(&all_S[0].NAME));"),
            "raise(10);", calls, "raise(10); } }"])

    def go(self):
        definitions, calls = self.kernels(
            GO_KERNELS, "//go:noinline\nfunc NAME(all []S, others []O, n int) (sum float64) { i := n / 2\nBODY\n"
            "return sum + float64(i) }", f"total += NAME(global_S, global_O, {COUNT})")
        types = "\n".join(
            f"type {name} struct {{\n" + self.members(struct, 2, "{name} {kind}", "{name} [{length}]{kind}",
                                                      ["next *S", "other *O"]) + "}"
            for name, struct in self.structs.items())
        mark = "syscall.Tgkill(syscall.Getpid(), syscall.Gettid(), syscall.SIGUSR1)"
        return "\n".join([
            'package main\nimport ("fmt"; "runtime"; "syscall"; "unsafe")', types,
            "var total float64\nfunc init() { runtime.LockOSThread() }\n//go:noinline\nfunc hide() { total++ }",
            self.each("var global_S []S\n//go:noinline\nfunc find_S(i int) *S { return &global_S[i] }\n"
                      "func (item *S) visit(i int) float64 { return float64(item.A) }"),
            definitions, "func main() {",
            self.each(f"global_S = make([]S, {COUNT}); "
                      f'fmt.Printf("object S %p %d {COUNT}\\n", &global_S[0], unsafe.Sizeof(global_S[0])); '
                      "for i := range global_S { global_S[i].other = &global_O[i]; "
                      "if i > 0 { global_S[i-1].next = &global_S[i] } }"),
            self.layouts('fmt.Println("member S NAME", unsafe.Offsetof(global_S[0].NAME), '
                         "unsafe.Sizeof(global_S[0].NAME))"),
            mark, calls, mark, "}"])


class Truth:
    """What a program printed."""

    def __init__(self, structs, output):
        self.structs = structs
        rows = [line.split() for line in output.splitlines() if line.startswith(("object", "member"))]
        self.objects = [(row[1], int(row[2], 16), int(row[3]), int(row[4])) for row in rows if row[0] == "object"]
        self.members = [(row[1], row[2], int(row[3]), int(row[4])) for row in rows if row[0] == "member"]

    def ways(self, struct, offset):
        """The names of a byte, from the struct itself and then from each that is inside it. None for padding."""
        for owner, name, start, size in self.members:
            if owner != struct or not 0 <= offset - start < size:
                continue
            member = next((each for each in self.structs[struct].members if each.name == name), Member(name, "i64", 0))
            way = f"{struct}.{name}" + "[]" * bool(member.length)
            if member.kind in NUMBERS:
                return [way]
            inner = self.ways(member.kind, (offset - start) % (size // (member.length or 1)))
            return inner and [way + inner[0].removeprefix(member.kind), *inner]
        return None

    def names_at(self, address):
        for struct, start, size, count in self.objects:
            if 0 <= address - start < size * count:
                return self.ways(struct, (address - start) % size)
        return None
