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
    static final AtomicLongArray PROGRESS = new AtomicLongArray(64);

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

    /* Counts only rounds in which the other worker got on too, so that a busy machine changes no result. */
    static void work(String what, int worker) {
        int own = 16 + 32 * worker, other = 48 - 32 * worker;

        for (int round = 0, together = 0; PROGRESS.get(own + 1) == 0 || PROGRESS.get(other + 1) == 0; round++) {
            long before = PROGRESS.get(other);

            if (!what.equals("adjacent"))
                add(what.equals("same") ? 16 : 16 + 32 * worker);
            else if (worker == 0)
                push();
            else
                pop();
            PROGRESS.set(own, round);
            together += PROGRESS.get(other) != before ? 1 : 0;
            if (together >= 200 || round >= 20_000)
                PROGRESS.set(own + 1, 1);
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        Thread other = new Thread(() -> work(arguments[0], 1));

        other.start();
        work(arguments[0], 0);
        other.join();
    }
}
