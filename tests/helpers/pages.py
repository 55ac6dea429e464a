"""Reads and works the page of `export --format html` as a person would: by its text, its pixels, mouse and keys."""
import colorsys
import json
import re
from urllib.parse import parse_qsl

from devkit.browser import Browser
from devkit.jitdump import Jitdump
from devkit.perfdata import BASIC, CONTEXT_USER, Event, Recording, Sample

ROW_PIXELS = 20
CODE = 0x7f0000000000
MILLISECOND = 1_000_000
UNITS = {"": 1, "ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9, "B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9}


def write_recording(directory, samples, event="cpu-clock", threads=("app", "worker")):
    """A sample is (thread number, milliseconds, period, stack from the root); the functions are a JIT's."""
    recording = Recording([Event(event, config=0 if event == "cpu-clock" else 3, sample_type=BASIC | Sample.CALLCHAIN)])
    dump, addresses = Jitdump(7), {}
    for name in dict.fromkeys(name for *_, stack in samples for name in stack):
        addresses[name] = CODE + 64 * len(addresses) + 8
        dump.load(name, addresses[name] - 8, 64, time=4)
    for number, name in enumerate(threads):
        recording.comm(7, name, tid=7 + number, exec=not number, time=1)
    recording.mmap2(7, CODE, 1 << 20, "//anon", prot="rwx", time=2)
    dump.announce(recording, dump.write(directory), time=3)
    for thread, milliseconds, period, stack in samples:
        chain = [addresses[name] for name in reversed(stack)]
        recording.sample(7, chain[0], time=(1 + milliseconds) * MILLISECOND, tid=7 + thread, period=period,
                         callchain=[CONTEXT_USER, *chain])
    recording.write(directory / "perf.data")


def rounds_to(text, value):
    """Whether the text, such as "−1.25 ms" or "±3.0%", is the value to its last digit. JSON is rounded too."""
    sign, digits, decimals, unit = re.fullmatch(r"([−+±]?)([\d,]+)(?:\.(\d+))? ?(%|\w*)", text).groups("")
    scale, slack = (1, 0.005) if unit == "%" else (UNITS[unit], 0.5)
    shown = float(f"{digits.replace(',', '')}.{decimals}0") * scale * (-1 if sign == "−" else 1)
    return abs(shown - value) <= 0.5001 * scale / 10 ** len(decimals) + slack


def write_phases(directory):
    """One second: 600 ms under parse, a third of it in hash, and then 400 ms under render on another thread."""
    write_recording(directory, [
        (0, at, MILLISECOND, ["main", "parse", "lex" if at % 3 else "hash"]) if at < 600 else
        (1, at, MILLISECOND, ["main", "render", "draw" if at % 4 else "hash"]) for at in range(1000)])


class Page(Browser):
    def fields(self):
        """Those of the address."""
        return dict(parse_qsl(self.url().partition("#")[2]))

    def follow(self, fragment):
        """A link into the page that is open."""
        self.evaluate(f"""new Promise(done => {{
            const before = location.href;
            addEventListener("hashchange", () => done(), {{ once: true }});
            location.hash = {json.dumps(fragment)};
            if (location.href == before) done();
        }})""")

    def focused(self):
        """The id, or else the text, of what has the focus. None if nothing has."""
        return self.evaluate("(e => e == document.body ? null : e.id || e.textContent)(document.activeElement)")

    def chips(self):
        return self.on("#chips [aria-pressed]", "e.textContent.slice(2)")

    def on(self, selector, expression):
        """The expression's value for each element `e` that the selector finds."""
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})")

    def text(self, selector):
        [text] = self.on(selector, "e.innerText")
        return text

    def wait_for(self, selector):
        self.evaluate(f"""new Promise(done => (function look() {{
            document.querySelector({json.dumps(selector)}) ? done() : setTimeout(look, 10);
        }})())""")

    def point(self, selector, across=0.5):
        box = self.on(selector, "e.getBoundingClientRect().toJSON()")[0]
        return box["left"] + across * box["width"], box["top"] + box["height"] / 2

    def click(self, selector):
        self.click_at(*self.point(selector))

    def box_point(self, depth, across):
        [top] = self.on("#graph-height", "e.getBoundingClientRect().top")
        return self.point("#boxes", across)[0], top + ROW_PIXELS * (depth + 0.5)

    def box(self, depth, across):
        """The lines of the tooltip at that place in the flame graph."""
        self.mouse("Moved", *self.box_point(depth, across))
        return self.on("#tooltip:not([hidden]) > *", "e.textContent")

    def hue(self, depth, across):
        """Of what is drawn there, above the text, in degrees. None for grey."""
        [colour] = self.on("#boxes", f"""{{
            const copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(e, -Math.round(e.width * {across}), -{ROW_PIXELS * depth + 2});
            return [...copy.getImageData(0, 0, 1, 1).data].slice(0, 3);
        }}""")
        return 360 * colorsys.rgb_to_hsv(*colour)[0] if max(colour) - min(colour) > 30 else None

    def drag_time(self, start, end):
        """Both are shares of the timeline's width."""
        self.mouse("Pressed", *self.point("#tracks canvas", start))
        self.mouse("Moved", *self.point("#tracks canvas", (start + end) / 2), held=True)
        self.mouse("Released", *self.point("#tracks canvas", end))

    def rows(self):
        """The table of functions, as (name, self, own samples or amount, total)."""
        self.press("2")
        cells = self.on("#functions tbody tr", "[...e.cells].map(cell => cell.firstChild?.data || '')")
        return [(name, own, amount, total) for own, amount, total, name, _ in cells]

    def own_samples(self):
        return {name: int(samples.replace(",", "")) for name, _, samples, _ in self.rows() if samples}

    def neighbours(self):
        """The headings and entries of the side panel."""
        return self.on("#details h3, #details .entry", "[...e.childNodes].slice(0, e.tagName == 'H3' ? 1 : 2)"
                                                       ".map(part => part.textContent).join(' ')")
