/* Several threads call a function without known exits from many places, some of them inside it. */
#include <pthread.h>

enum {
	THREADS = 5,
	ROUNDS = 10
};

static volatile int sink;
int descend(int depth);
static int (*volatile again)(int) = descend;

static int zero(void)
{
	return 0;
}

static int (*volatile last)(void) = zero;

/* The asm keeps the compiler from merging the calls. */
#define LEVEL(depth)                                 \
	case depth:                                  \
		sink += again((depth) - 1);          \
		__asm__ volatile("# level " #depth); \
		return depth

__attribute__((noipa)) int descend(int depth)
{
	switch (depth) {
		LEVEL(1);
		LEVEL(2);
		LEVEL(3);
		LEVEL(4);
		LEVEL(5);
		LEVEL(6);
	default: /* a tail call through a pointer hides the exits */
		return last();
	}
}

static void *work(void *unused)
{
	for (int i = 0; i < ROUNDS; i++)
		sink = descend(6);
	return unused;
}

int main(void)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], 0, work, 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], 0);
	return 0;
}
