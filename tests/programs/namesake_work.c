/* Two threads, each of which runs two static functions called work, an inlined function and the C library. */
#include <pthread.h>
#include <stdlib.h>

unsigned long other_work(unsigned long rounds);

static inline __attribute__((always_inline)) unsigned long scramble(unsigned long value)
{
	for (int i = 0; i < 3; i++)
		value = value * 6364136223846793005UL % 1000003 + 1; /* the inlined line */
	return value;
}

static __attribute__((noipa)) unsigned long work(unsigned long rounds)
{
	unsigned long value = 1;

	while (rounds--)
		value = scramble(value) / (rounds % 7 + 1); /* the calling line */
	return value;
}

static __attribute__((noipa)) unsigned long parse(unsigned long rounds)
{
	double sum = 0;

	while (rounds--)
		sum += strtod("3.14159265358979323846e-100", NULL);
	return sum > 1;
}

static void *run(void *turns)
{
	unsigned long sum = 0;

	for (long turn = 0; turn < (long)turns; turn++)
		sum += work(200000) + other_work(200000) + parse(40000);
	return sum ? turns : NULL;
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, run, (void *)4);
	run((void *)10);
	return pthread_join(thread, NULL);
}
