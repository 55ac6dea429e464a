import java.lang.foreign.*;
import java.lang.invoke.*;

/** Has the C library's qsort() call back into Java. For JDK 22 on. */
public class Upcall {
    static volatile long sink;

    static int compare(long left, long right) {
        long value = sink;
        for (int i = 0; i < 100000; i++) value = (value ^ value >>> 29) * 0x9e3779b97f4a7c15L + 1;
        sink = value;
        return 0;
    }

    public static void main(String[] arguments) throws Throwable {
        ValueLayout word = ValueLayout.JAVA_LONG;
        Linker linker = Linker.nativeLinker();
        MethodHandle sort = linker.downcallHandle(linker.defaultLookup().find("qsort").get(),
            FunctionDescriptor.ofVoid(ValueLayout.ADDRESS, word, word, ValueLayout.ADDRESS));
        FunctionDescriptor shape = FunctionDescriptor.of(ValueLayout.JAVA_INT, word, word);
        MemorySegment compare = linker.upcallStub(
            MethodHandles.lookup().findStatic(Upcall.class, "compare", shape.toMethodType()), shape, Arena.global());
        MemorySegment items = Arena.global().allocate(80);

        for (long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1000000; System.nanoTime() < end;)
            sort.invokeExact(items, 10L, 8L, compare);
    }
}
