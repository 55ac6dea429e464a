/* The C side of go_stacks. */

void calledBack(void);

__attribute__((noinline)) static void c_leaf(void)
{
	for (long i = 0; i < 200000; i++)
		__asm__ volatile("" : : "r"(i));
}

void c_work(void)
{
	c_leaf();
	__asm__ volatile("");
}

void c_calls_back(void)
{
	calledBack();
	__asm__ volatile("");
}
