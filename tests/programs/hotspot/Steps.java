import java.io.FileDescriptor;
import java.io.FileOutputStream;

/** Warms up one short round of all kinds of calls, writes a byte, and repeats the round for ever. */
public class Steps {
    /* A read of the clock would start again for ever, so a remainder is the leaf call here. */
    static long leaf(int size) {
        System.arraycopy(Cases.FROM, 0, Cases.TO, 0, size);
        return (long) (size % 7.5);
    }

    static void round(int i) {
        Cases.sink = Cases.second(Cases.sink, i) + leaf(i & 63);
        Cases.relink(i & 1023);
        if (i % 8 == 0) Cases.handle();
    }

    static void repeat(FileOutputStream out, byte[] bytes, int count) throws Exception {
        out.write(bytes);
        for (int i = 0; i < count; i++) round(i);
    }

    public static void main(String[] arguments) throws Exception {
        FileOutputStream out = new FileOutputStream(FileDescriptor.out);

        for (int left = Integer.parseInt(arguments[0]); ; left--)
            repeat(out, new byte[left == 0 ? 1 : 0], 1000);
    }
}
