import java.util.ArrayList;

/** Keeps 96 MiB from keepLarge and 32 MiB from keepSmall. The wait lets sonde attach. */
public class Keep {
    static final ArrayList<byte[]> kept = new ArrayList<>();

    static void keepLarge() {
        for (int i = 0; i < 96 * 16; i++) kept.add(new byte[1 << 16]);
    }

    static void keepSmall() {
        for (int i = 0; i < 32 * 16; i++) kept.add(new byte[1 << 16]);
    }

    public static void main(String[] arguments) throws InterruptedException {
        Thread.sleep(200);
        keepLarge();
        keepSmall();
    }
}
