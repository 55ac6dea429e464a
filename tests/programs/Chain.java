/** Calls down a chain of tiny methods, directly and through an interface. The test keeps `c` interpreted. */
public class Chain {
    interface Step { long take(long x); }

    static class P implements Step { public long take(long x) { return x + 1; } }
    static class Q implements Step { public long take(long x) { return x + 2; } }
    static class R implements Step { public long take(long x) { return x + 3; } }

    static final Step[] STEPS = { new P(), new Q(), new R() };
    static volatile long sink;

    static long e(long x) { return STEPS[(int) (x & 0xffff) % 3].take(x) * 31; }

    static long d(long x) {
        for (int i = 0; i < 200; i++) x += e(x + i);
        return x;
    }

    static long c(long x, long y, long z) { return d(x) + y + z; }
    static long b(long x) { return c(x, x + 1, x + 2) + x; }
    static long a(long x) { return b(x) ^ x; }

    public static void main(String[] arguments) {
        for (int i = Integer.parseInt(arguments[0]); i > 0; i--) sink = a(sink);
    }
}
