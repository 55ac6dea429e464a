import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Spends three parts of its time under heavy() and one under light(), for the given milliseconds of CPU time. */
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
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + Long.parseLong(arguments[0]) * 1000000;
        System.out.println("ready");
        for (int round = 0; round % 64 != 0 || threads.getCurrentThreadCpuTime() < end; round++) {
            int count = 3000 + round * 7919 % 2000;
            heavy(count); // main calls heavy
            light(count); // main calls light
        }
    }
}
