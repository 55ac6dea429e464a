import java.util.Arrays;

/** Runs for ever in frames of several kinds, and writes a line once it does. */
public class Specimen {
    static int weigh(int size) {
        int sum = 0;
        for (int step = 0; step < 20; step++) sum += Integer.toString(size * step).length();
        return sum;
    }

    static synchronized int total(int number) {
        Integer[] items = {3, 1, 2};
        Arrays.sort(items, (a, b) -> weigh(a + number) - weigh(b + number));
        return items[0] + (int) (System.nanoTime() & 1);
    }

    public static void main(String[] arguments) {
        for (int round = 0; total(round & 1023) > 0; round++) {
            if (round == 5000) System.out.println("ready");
        }
    }
}
