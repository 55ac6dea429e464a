/** Spends three parts of its time under heavy() and one under light(), for as many milliseconds as it is told. */
public class Shop {
    static volatile long sink;

    static long mix(long value) {
        return (value ^ value >>> 29) * 0x9e3779b97f4a7c15L + 1; // mix
    }

    static long total(int count) {
        long sum = sink;
        for (int i = 0; i < count; i++) sum = mix(sum); // total
        return sum;
    }

    static void heavy(int count) {
        sink = total(3 * count); // heavy
    }

    static void light(int count) {
        sink = total(count); // light
    }

    public static void main(String[] arguments) {
        long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1000000;
        System.out.println("ready");
        for (int round = 0; System.nanoTime() < end; round++) {
            int count = 3000 + round * 7919 % 2000;
            heavy(count); // main calls heavy
            light(count); // main calls light
        }
    }
}
