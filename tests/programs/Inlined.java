/** Spends its time 3:1 in two methods that the compiler inlines. The tests find lines by their comments. */
public class Inlined {
    static volatile long sink;

    static long heavy(long x) {
        for (int i = 0; i < 3000; i++) x = x * 6364136223846793005L ^ x >>> 7; // in heavy
        return x;
    }

    static long light(long x) {
        for (int i = 0; i < 1000; i++) x = x * 6364136223846793005L ^ x >>> 7; // in light
        return x;
    }

    static long middle(long x) {
        return heavy(x); // calls heavy
    }

    static long outer(long x, String[] unused) {
        x = middle(x); // calls middle
        return light(x); // calls light
    }

    static void run(long milliseconds) {
        java.lang.management.ThreadMXBean threads = java.lang.management.ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + milliseconds * 1000000;

        while (threads.getCurrentThreadCpuTime() < end)
            for (int i = 0; i < 200; i++)
                sink = outer(sink + i, null); // calls outer
    }

    /** Each argument is a number of milliseconds to work, or "wait" to print a line and read one. */
    public static void main(String[] steps) throws Exception {
        for (String step : steps) {
            if (step.equals("wait")) {
                System.out.println("waiting");
                System.in.read();
            } else {
                run(Long.parseLong(step)); // calls run
            }
        }
        System.out.println("done");
    }
}
