// Calls watched(77, 77, ...) for ever, or for as many milliseconds as its argument says. It prints a line once warm.
public class Watched {
    static long watched(long a, long b, long c, long d, long e, long f) {
        long sum = 0;
        for (int step = 0; step < 3000; step++) sum = sum * a + b + c + d + e + f + step;
        return sum;
    }

    public static void main(String[] arguments) {
        long sum = 0;
        for (int call = 0; call < 2000; call++) sum += watched(77, 77, 77, 77, 77, 77);
        System.out.println(sum == 0 ? "" : "warm");
        long end = arguments.length > 0 ? System.currentTimeMillis() + Long.parseLong(arguments[0]) : Long.MAX_VALUE;
        while (System.currentTimeMillis() < end) sum += watched(77, 77, 77, 77, 77, 77);
    }
}
