/* A few calls of each shape, for values_stepper. It is built without libc, so that every step is its own. */
#define FUNCTION __attribute__((noipa))

static volatile long sink;

FUNCTION static long leaf(long n)
{
	return sink * n + 3;
}

FUNCTION static long roomy(long n)
{
	volatile long room[40];

	room[n % 40] = n;
	return leaf(room[n % 40]) + n;
}

FUNCTION static long recursive(long n)
{
	return n ? recursive(n - 1) * sink + n : roomy(n) + 1;
}

FUNCTION static long saver(long a, long b)
{
	long first = leaf(a), second = roomy(b);

	return first * a + second * b + recursive(2);
}

FUNCTION static void outer(void)
{
	sink = saver(0, sink & 7) & 1;
	sink = saver(1, sink & 7) & 1;
}

FUNCTION __attribute__((used)) static void run(void)
{
	__asm__ volatile("int3");
	outer();
	__asm__ volatile("syscall" : : "a"(60), "D"(0));
}

__asm__(".text\n.globl _start\n.type _start, @function\n_start: .cfi_startproc\n.cfi_undefined rip\n"
	"xor %ebp, %ebp\ncall run\nhlt\n.cfi_endproc\n.size _start, . - _start");
