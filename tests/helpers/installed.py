"""What every way of installing sonde must be able to profile."""
import json

from helpers import support

JAVA = """public class Turn {
    static long grind(long x) { for (int i = 0; i < 100000; i++) x = x * 31 + (x >> 7); return x; }
    public static void main(String[] words) {
        long x = 1;
        for (long end = System.nanoTime() + 700_000_000L; System.nanoTime() < end;) x = grind(x);
        System.out.println(x);
    }
}
"""
AWAIT_AGENT = """import java.nio.file.*;
public class Await {
    public static void main(String[] words) throws Exception {
        for (int i = 0; i < 600; i++, Thread.sleep(100))
            if (Files.readString(Path.of("/proc/self/maps")).contains("libsonde-jvmti")) return;
        System.exit(1);
    }
}
"""
PYTHON = """def churn():
    for i in range(3_000_000):
        i * i
churn()
"""


def check_languages(sonde, directory, ratio, python="/usr/bin/python3", java="java"):
    """`sonde` works in `directory`, and `ratio` is a build of ratio.c. The last recording left is of that."""
    def hottest(*arguments):
        report = sonde("report", "--format", "json", "--no-children", "--sort", "sym,srcfile", *arguments)
        return json.loads(report.stdout)["events"][0]["rows"]

    def is_hot(function, source, *arguments):
        return any(function in row["symbol"] and row["srcfile"].endswith(source) for row in hottest(*arguments)[:3])

    (directory / "Turn.java").write_text(JAVA)
    (directory / "churn.py").write_text(PYTHON)
    support.Runner([], directory, sonde.home)("javac", "-J-XX:TieredStopAtLevel=1", "--release", "11", "Turn.java")
    assert is_hot("grind", "Turn.java", "--", java, "Turn")
    assert is_hot("churn", "churn.py", "--frames", "managed", "--", python, "churn.py")
    assert hottest("--", ratio)[0]["symbol"] == "heavy"


def check_agent(sonde):
    """The JVM succeeds only once the agent is mapped into it."""
    (sonde.directory / "Await.java").write_text(AWAIT_AGENT)
    sonde("record", "--jit=agent", "-o", "agent.data", "--", "java", "Await.java")
