"""Ordinary work for the interpreter: imports, then parsing, compiling, matching and packing its own library."""
import ast
import difflib
import json
import pickle
import re
import zlib
from pathlib import Path

for path in sorted(Path(ast.__file__).parent.glob("*.py"))[:24]:
    source = path.read_text()
    tree = ast.parse(source)
    compile(tree, str(path), "exec")
    words = sorted(set(re.findall(r"\w+", ast.unparse(tree))), key=str.lower)
    difflib.get_close_matches("parser", json.loads(json.dumps(words)))
    zlib.compress(pickle.dumps(tree))
