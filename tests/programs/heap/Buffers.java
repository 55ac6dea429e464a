import java.nio.ByteBuffer;

public class Buffers {
    static ByteBuffer[] kept = new ByteBuffer[4];

    static void keep() {
        for (int i = 0; i < kept.length; i++)
            kept[i] = ByteBuffer.allocateDirect(5000000);
    }

    public static void main(String[] arguments) {
        keep();
    }
}
