// Spends three times as long in heavy() as in light(), by CPU time. With an argument it runs until killed.
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

static class Ratio
{
    static int sum;

    [DllImport("libc")]
    static extern long clock();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void heavy(long microseconds)
    {
        for (long end = clock() + microseconds; clock() < end;)
            for (int step = 0; step < 200000; step++) sum = (sum * 31 + step) & 0xffff;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void light(long microseconds)
    {
        for (long end = clock() + microseconds; clock() < end;)
            for (int step = 0; step < 200000; step++) sum = (sum * 33 + step) & 0xffff;
    }

    static void Main(string[] arguments)
    {
        for (int round = 0; round < 10 || arguments.Length > 0; round++) {
            heavy(60000);
            light(20000);
            if (round == 0 && arguments.Length > 0) System.Console.WriteLine("warm");
        }
    }
}
