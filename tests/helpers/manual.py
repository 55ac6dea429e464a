"""Reads README.md and docs/: their headings, links, code spans and shell commands."""
import re
import shlex

from helpers import support

PAGES = [support.ROOT / "README.md", *sorted((support.ROOT / "docs").rglob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SPAN = re.compile(r"`([^`]+)`")


def prose(page):
    return FENCED.sub("", page.read_text())


def spans(page):
    return [" ".join(span.split()) for span in SPAN.findall(prose(page))]


def links(page):
    return re.findall(r"\]\(([^)\s]+)\)", SPAN.sub("", prose(page)))


def anchors(page):
    """As GitHub makes them."""
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)}


def shell_lines(page):
    """The lines of each sh block, and those after a prompt in other blocks."""
    for language, text in FENCED.findall(page.read_text()):
        text = text.replace("\\\n", "")
        yield from filter(None, text.splitlines()) if language == "sh" else re.findall(r"^\$ (.*)", text, re.MULTILINE)


def simple_commands(line):
    """The words of each command in a line, less redirections and what only leads up to the program."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|>")
    lexer.whitespace_split = True
    commands = [[]]
    for word in lexer:
        if word == ">":
            next(lexer)
        elif word in (";", "&", "&&", "|", "||"):
            commands.append([])
        elif commands[-1] or not re.fullmatch(r"do|done|[A-Z_]+=.*", word):
            commands[-1].append(word)
    return [words for words in commands if words]
