/* A library whose static functions lose their names when it is stripped. -DPADDING=N moves them. */
#define STRING(text) #text
#define SKIP(size) ".skip " STRING(size) ", 0x90\n"

volatile unsigned long sink;

/* An exported function without a size lies before them. */
__asm__(".text\n.globl unsized\n.type unsized, @function\n"
	"unsized:\n.cfi_startproc\nnop\nret\n.cfi_endproc\n" SKIP(PADDING));

__attribute__((noipa)) static void hot(unsigned long rounds)
{
	for (unsigned long i = 0; i < rounds; i++)
		sink = sink * 3 + i;
}

__attribute__((noipa)) static void caller(unsigned long rounds)
{
	hot(rounds);
	sink++;
}

void exported(unsigned long rounds)
{
	caller(rounds);
	sink++;
}
