import java.util.concurrent.atomic.AtomicLongArray;

/** Two threads that write neighbouring volatile fields (adjacent), one atomic counter (same) or distant ones. */
public class Neighbours {
    static final int BATCH = 20_000;

    /* After a header of 12 bytes and `first`, the two share an aligned word, which no line can cut. */
    static class Aligned {
        int first;
        volatile int left;
        volatile int right;
    }

    static final Aligned PAIR = new Aligned();
    static final AtomicLongArray VALUES = new AtomicLongArray(64);
    static volatile boolean done;

    static void push() {
        for (int i = 0; i < BATCH; i++)
            PAIR.left = i;
    }

    static void pop() {
        for (int i = 0; i < BATCH; i++)
            PAIR.right = i;
    }

    static void add(int index) {
        for (int i = 0; i < BATCH; i++)
            VALUES.getAndIncrement(index);
    }

    static void work(String what, int worker) {
        for (int round = 0; round < 400 && !done; round++) {
            if (!what.equals("adjacent"))
                add(what.equals("same") ? 16 : 16 + 32 * worker);
            else if (worker == 0)
                push();
            else
                pop();
        }
        done = true;
    }

    public static void main(String[] arguments) throws InterruptedException {
        Thread other = new Thread(() -> work(arguments[0], 1));

        other.start();
        work(arguments[0], 0);
        other.join();
    }
}
