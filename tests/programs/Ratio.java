// Spends three times as long in heavy() as in light(), by the thread's CPU time. With an argument it runs until killed.
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

public class Ratio {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static int sum;

    static void heavy(long milliseconds) {
        for (long end = THREADS.getCurrentThreadCpuTime() + milliseconds * 1000000; THREADS.getCurrentThreadCpuTime() < end;) {
            for (int step = 0; step < 200000; step++) sum = (sum * 31 + step) & 0xffff; // hot line of heavy
        }
    }

    static void light(long milliseconds) {
        for (long end = THREADS.getCurrentThreadCpuTime() + milliseconds * 1000000; THREADS.getCurrentThreadCpuTime() < end;) {
            for (int step = 0; step < 200000; step++) sum = (sum * 33 + step) & 0xffff; // hot line of light
        }
    }

    static void turn(long milliseconds) {
        heavy(3 * milliseconds);
        light(milliseconds);
    }

    public static void main(String[] arguments) {
        // With the agent alone, only a compiled caller has a name.
        for (int round = 0; round < 1000; round++) turn(0);
        for (int round = 0; round < 10 || arguments.length > 0; round++) {
            turn(15);
            if (round == 1) System.out.println("warm");
        }
    }
}
