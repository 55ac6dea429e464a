/* Does a set amount of work, for a guest, whose clocks run on while its emulator waits for a CPU. */
static volatile unsigned long sink;

__attribute__((noipa)) static void toil(void)
{
	for (int i = 0; i < 30000000; i++)
		sink += i;
}

int main(void)
{
	toil();
	return 0;
}
