import java.lang.reflect.Method;
import java.util.function.LongUnaryOperator;

/** Arguments: milliseconds, and the cases to run for that long each. Every case calls in only one order. */
public class Cases {
    static volatile long sink;
    static long duration, end;

    /* A case's time starts once it is set up. */
    static boolean goesOn() {
        if (end == 0) end = System.nanoTime() + duration;
        return System.nanoTime() < end;
    }

    static long spin(long value, int count) {
        for (int i = 0; i < count; i++) value = (value ^ value >>> 29) * 0x9e3779b97f4a7c15L + 1;
        return value;
    }

    /* Calls so short that most of the time goes to prologues, epilogues, adapters and dispatch stubs. */
    interface Taker { long take(long value); }
    abstract static class Base implements Taker { abstract long give(long value); }
    static class A extends Base { public long take(long v) { return v + 1; } long give(long v) { return v + 4; } }
    static class B extends Base { public long take(long v) { return v + 2; } long give(long v) { return v + 5; } }
    static class C extends Base { public long take(long v) { return v + 3; } long give(long v) { return v + 6; } }
    static final Base[] BASES = {new A(), new B(), new C(), new A()};

    static long fourth(Taker taker, Base base, long value) { return taker.take(value) + base.give(value); }
    static long third(long a, long b, long c, long d, long e, long f, long g, int i) {
        return fourth(BASES[i & 3], BASES[i + 1 & 3], a + b + c + d + e + f + g);
    }
    static long second(long value, int i) { return third(value, 1, 2, 3, 4, 5, 6, i) + 1; }
    static long first(long value) {
        for (int i = 0; i < 2000; i++) value = second(value, i);
        return value;
    }
    static void calls() { while (goesOn()) sink = first(sink); }

    /* Compiled code reads the clock by a leaf call, and copies arrays in a stub. */
    static final long[] FROM = new long[300], TO = new long[300];
    static long leaf(int size) {
        System.arraycopy(FROM, 0, TO, 0, size);
        return System.nanoTime();
    }
    static void leaves() { while (goesOn()) for (int i = 0; i < 300; i++) sink = leaf(i); }

    /* Java calls native code, which calls Java, twice over. */
    public static long inner(long value) { return spin(value, 3000); }
    public static long outer(Method inner, long value) throws Exception { return (Long) inner.invoke(null, value); }
    static void callbacks() throws Exception {
        Method outer = Cases.class.getMethod("outer", Method.class, long.class);
        Method inner = Cases.class.getMethod("inner", long.class);
        while (goesOn()) sink = (Long) outer.invoke(null, inner, sink);
    }

    /* The thread is in the VM, and in the kernel below a native method. */
    static void enter() {
        sink = new Throwable().getStackTrace().length + new java.io.File("/").lastModified();
    }
    static void natives() { while (goesOn()) enter(); }

    static void lambdas() {
        LongUnaryOperator operator = value -> spin(value, 3000);
        while (goesOn()) sink = operator.applyAsLong(sink);
    }

    /* Allocation, and the collectors' barriers on loads and stores of references. */
    static class Node { Node next; }
    static final Node[] NODES = new Node[1 << 17];
    static void relink(int i) {
        Node node = new Node(), old = NODES[i * 7919 & NODES.length - 1];
        node.next = old == null ? null : old.next;
        if (old != null) old.next = new Node();
        NODES[i] = node;
    }
    static void garbage() { while (goesOn()) for (int i = 0; i < NODES.length; i++) relink(i); }

    /* The caller is compiled for a class without subclasses, and is deoptimized while its callee runs. */
    static class Plain { long value() { return 1; } }
    static class Late extends Plain { long value() { return 2; } }
    static Plain plain = new Plain();
    static void stay(boolean isLast) throws Exception {
        if (isLast) Class.forName("Cases$Late");
        while (isLast && goesOn()) sink = spin(sink, 3000);
    }
    static long trusting(boolean isLast) throws Exception {
        stay(isLast); // trusting calls stay
        return plain.value();
    }
    static void deoptimized() throws Exception {
        for (int i = 0; i <= 50000; i++) sink = trusting(i == 50000);
    }

    static final RuntimeException FAILURE = new RuntimeException();
    static void fail() { throw FAILURE; }
    static void pass() { fail(); }
    static void handle() { try { pass(); } catch (RuntimeException expected) { sink++; } }
    static void exceptions() { while (goesOn()) for (int i = 0; i < 100; i++) handle(); }

    /* C1's code finds a null reference by a fault, so the thread is in a signal handler. */
    static Node nothing;
    static void touch() { sink = nothing.next == null ? 0 : 1; }
    static void survive() { try { touch(); } catch (NullPointerException expected) { sink++; } }
    static void faults() { while (goesOn()) for (int i = 0; i < 100; i++) survive(); }

    static long descend(int depth) { return depth == 0 ? spin(sink, 300000) : descend(depth - 1) + 1; }
    static void deep() { while (goesOn()) sink = descend(500); }
    static void bottomless() { while (goesOn()) sink = descend(6000); }

    public static void main(String[] arguments) throws Exception {
        System.out.println("ready");
        duration = Long.parseLong(arguments[0]) * 1000000;
        for (int i = 1; i < arguments.length; i++) {
            end = 0;
            switch (arguments[i]) {
                case "calls": calls(); break;
                case "leaves": leaves(); break;
                case "callbacks": callbacks(); break;
                case "natives": natives(); break;
                case "lambdas": lambdas(); break;
                case "garbage": garbage(); break;
                case "deoptimized": deoptimized(); break;
                case "exceptions": exceptions(); break;
                case "faults": faults(); break;
                case "deep": deep(); break;
                case "bottomless": bottomless(); break;
                default: throw new IllegalArgumentException(arguments[i]);
            }
        }
    }
}
