"""embed.py PAGE.html STYLE.css... SCRIPT.js... OUTPUT.c: joins the page's sources into the strings of template.h.

The scripts are modules, so that linters can check them one by one. They become one script, which needs only that
each `import` is on one line and that no two modules declare the same name. Comments that have their lines to
themselves are left out, as is indentation, so no string may span lines.
"""
import base64
import hashlib
import re
import sys
from pathlib import Path


def joined(paths: list[Path], suffix: str) -> str:
    return "".join(path.read_text(encoding="utf-8") for path in paths if path.suffix == suffix)


def bare(text: str) -> str:
    return re.sub(r"^ *(//.*\n|/\*([^*]|\*(?!/))*\*/\n|\n)?", "", text, flags=re.MULTILINE)


def digest(text: str) -> str:
    """As a content security policy names the one script or style that it allows."""
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def c_array(name: str, text: str) -> str:
    def escape(byte: int) -> str:
        return chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}"

    lines = ("".join(map(escape, line)) for line in text.encode().splitlines(keepends=True))
    return f"const char {name}[] =\n" + "\n".join(f'\t"{line}"' for line in lines) + ";\n"


def main() -> None:
    *sources, output = map(Path, sys.argv[1:])
    style = bare(joined(sources, ".css"))
    script = bare(re.sub(r"^import .*;\n|^export ", "", joined(sources, ".js"), flags=re.MULTILINE))
    parts = {"style": style, "script": script, "style-digest": digest(style), "script-digest": digest(script)}
    start, end = (re.sub(r"@([a-z-]+)@", lambda match: parts[str(match[1])], half)
                  for half in joined(sources, ".html").split("@data@\n"))
    output.write_text('#include "view/html/template.h"\n' + c_array("html_start", start) + c_array("html_end", end))


if __name__ == "__main__":
    main()
