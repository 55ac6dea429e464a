// Works for a moment, overflows its stack, and runs the program that it is given.
import java.lang.management.ManagementFactory;

public class Launched {
    static int descend(int depth) {
        return depth == 0 ? 0 : descend(depth - 1) + 1;
    }

    public static void main(String[] arguments) throws Exception {
        for (long end = System.nanoTime() + 150000000; System.nanoTime() < end;) descend(100);
        try {
            descend(-1);
        } catch (StackOverflowError error) {
            System.err.println(error);
        }
        System.out.println(ManagementFactory.getRuntimeMXBean().getInputArguments());
        new ProcessBuilder(arguments).inheritIO().start().waitFor();
        System.exit(3);
    }
}
