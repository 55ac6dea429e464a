// Works for a moment, recurses in a thread with a small stack, and catches an exception.
using System;
using System.Threading;

static class Thrower
{
    static int Descend(int depth) => depth == 0 ? 0 : Descend(depth - 1) + 1;

    static int Main()
    {
        for (long end = Environment.TickCount64 + 300; Environment.TickCount64 < end;) Descend(100);
        var thread = new Thread(() => Console.WriteLine(Descend(2000)), 256 << 10);
        thread.Start();
        thread.Join();
        try {
            int.Parse("x");
        } catch (FormatException error) {
            Console.Error.WriteLine(error.Message);
        }
        Console.WriteLine(string.Join(" ", System.IO.Directory.GetFileSystemEntries(".")));
        return 3;
    }
}
