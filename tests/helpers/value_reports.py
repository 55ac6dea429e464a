"""Runs `sonde values --format json` and picks its result apart."""
import json


class Values:
    def __init__(self, result):
        self.stderr = result.stderr
        self.json = json.loads(result.stdout)
        for function in self.json["functions"]:
            for share in (function, *function["callers"]):
                for parameter in share["parameters"]:
                    listed = sum(value["count"] for value in parameter["values"])
                    assert listed + parameter["other"] == parameter["available"]
                    is_at_return = "result" in parameter["name"] and "duration" in share
                    hits = share["duration"]["count"] if is_at_return else share["samples"]
                    assert parameter["available"] + sum(parameter["unavailable"].values()) == hits
                    assert "strings" not in parameter or hits == sum(
                        [parameter["strings_other"], *strings_of(parameter).values(),
                         *parameter["strings_unavailable"].values()])

    def function(self, symbol, dso=None):
        [found] = [function for function in self.json["functions"]
                   if function["symbol"] == symbol and dso in (None, function["dso"])]
        return found

    def parameter(self, symbol, name):
        return parameter_of(self.function(symbol), name)

    def counts(self, symbol, name):
        return counts_of(self.parameter(symbol, name))

    def arguments(self, symbol):
        """Of a function that got one value for each parameter: that value, or why there is none."""
        return [(parameter["name"], *counts_of(parameter), *parameter["unavailable"])
                for parameter in self.function(symbol)["parameters"]]


def parameter_of(function, name):
    [found] = [parameter for parameter in function["parameters"] if parameter["name"] == name]
    return found


def counts_of(parameter):
    return {value["value"]: value["count"] for value in parameter["values"]}


def strings_of(parameter):
    return {string["value"]: string["count"] for string in parameter["strings"]}


def share_of(parameter, value):
    return 100 * counts_of(parameter).get(value, 0) / parameter["available"]


def values(sonde, *arguments, **options):
    return Values(sonde("values", "--format", "json", *arguments, **options))


def without_libraries(sonde):
    """Options that hide /usr and /lib, since libc's DWARF takes longer to read than a test's program to run."""
    root, top = sonde.directory / "root", sonde.directory.parts[1]
    if not root.exists():
        root.mkdir()
        (root / top).symlink_to(f"/{top}")
    return "--symfs", root


def own_values(sonde, *arguments):
    return values(sonde, *without_libraries(sonde), *arguments)


def watching(*names):
    return [word for name in names for word in ("--function", name)]


def every_call(sonde, names, *command, **options):
    return values(sonde, "--every-call", *watching(*names), "--", *command, **options)
