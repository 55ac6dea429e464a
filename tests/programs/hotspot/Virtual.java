/** Virtual threads that yield deep in a recursion, so that most of their frames stay in the heap. For JDK 21 on. */
public class Virtual {
    static volatile long sink;
    static int rounds;

    static long spin(long value) {
        for (int i = 0; i < 200000; i++) value = (value ^ value >>> 29) * 0x9e3779b97f4a7c15L + 1;
        return value;
    }

    static void work() {
        for (int i = 0; i < 3; i++) {
            Thread.yield();
            sink = spin(sink);
        }
    }

    static int descend(int depth) {
        if (depth == 0) work();
        return depth == 0 ? 0 : descend(depth - 1) + 1;
    }

    static void task() {
        for (int i = 0; i < rounds; i++) descend(200);
    }

    public static void main(String[] arguments) throws Exception {
        rounds = Integer.parseInt(arguments[0]);
        Thread first = Thread.startVirtualThread(Virtual::task), second = Thread.startVirtualThread(Virtual::task);
        first.join();
        second.join();
    }
}
