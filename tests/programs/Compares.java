// Spends its time in the intrinsic for String.compareTo(), which pushes a register in the middle of a method.
public class Compares {
    static final String[] words = {"a".repeat(200) + "b", "a".repeat(200) + "c"};

    static int compare(int number) {
        return words[number & 1].compareTo(words[number >> 1 & 1]);
    }

    public static void main(String[] arguments) {
        int sum = 0;
        for (int number = 0; number < 20_000_000; number++) sum += compare(number);
        System.out.println(sum);
    }
}
