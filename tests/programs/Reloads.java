import java.net.URL;
import java.net.URLClassLoader;
import java.util.function.LongUnaryOperator;

/** Loads, runs and unloads three classes in turn, so that their code takes each other's addresses. */
public class Reloads {
    static volatile long sink;

    public static class A implements LongUnaryOperator {
        public long applyAsLong(long x) {
            for (int i = 0; i < 20000; i++) x = x * 31 ^ x >>> 7;
            return x;
        }
    }

    public static class B implements LongUnaryOperator {
        public long applyAsLong(long x) {
            for (int i = 0; i < 20000; i++) x = x * 37 ^ x >>> 5;
            return x;
        }
    }

    public static class C implements LongUnaryOperator {
        public long applyAsLong(long x) {
            for (int i = 0; i < 20000; i++) x = x * 41 ^ x >>> 3;
            return x;
        }
    }

    static void run(String name) throws Exception {
        URL[] path = { Reloads.class.getProtectionDomain().getCodeSource().getLocation() };
        Object work = new URLClassLoader(path, null).loadClass(name).getConstructor().newInstance();

        for (int i = 0; i < 200; i++)
            sink = ((LongUnaryOperator) work).applyAsLong(i);
    }

    /** Prints the time on CLOCK_MONOTONIC at which each class has its turn, and its name. */
    public static void main(String[] arguments) throws Exception {
        for (int turn = 0; turn < 45; turn++) {
            String name = "Reloads$".concat("ABC".substring(turn % 3, turn % 3 + 1));

            System.out.println(Long.toString(System.nanoTime()).concat(" ").concat(name));
            run(name);
            System.gc();
        }
    }
}
