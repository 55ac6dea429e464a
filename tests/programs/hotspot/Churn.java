import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.function.LongUnaryOperator;

/**
 * Loads, runs and unloads classes that differ only in their names, so that each takes an earlier one's addresses.
 * Prints the time on CLOCK_MONOTONIC at which each has its turn.
 */
public class Churn extends ClassLoader {
    static volatile long sink;

    public static class Work00000 implements LongUnaryOperator {
        static long work00000(long x) {
            for (int i = 0; i < 4000; i++) x = x * 31 ^ x >>> 7;
            return x;
        }

        public long applyAsLong(long x) {
            for (int i = 0; i < 100; i++) x = work00000(x);
            return x;
        }
    }

    public static void main(String[] arguments) throws Exception {
        byte[] file = Files.readAllBytes(Paths.get(System.getProperty("java.class.path"), "Churn$Work00000.class"));
        String pattern = new String(file, StandardCharsets.ISO_8859_1);
        StringBuilder times = new StringBuilder();

        for (int turn = 0; turn < Integer.parseInt(arguments[0]); turn++) {
            String number = Integer.toString(100000 + turn).substring(1);
            byte[] bytes = pattern.replace("00000", number).getBytes(StandardCharsets.ISO_8859_1);

            times.append(System.nanoTime()).append('\n');
            sink = ((LongUnaryOperator) new Churn().defineClass(null, bytes, 0, bytes.length).newInstance())
                .applyAsLong(turn);
            if (turn % 50 == 0) System.gc();
        }
        System.out.print(times);
    }
}
