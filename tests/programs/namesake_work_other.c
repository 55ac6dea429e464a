/* The second function called work, for namesake_work.c. */
unsigned long other_work(unsigned long rounds);

static __attribute__((noipa)) unsigned long work(unsigned long rounds)
{
	unsigned long value = 1;

	while (rounds--)
		value = (value + rounds) % (rounds | 1); /* the other line */
	return value;
}

unsigned long other_work(unsigned long rounds)
{
	return work(rounds) + 1;
}
