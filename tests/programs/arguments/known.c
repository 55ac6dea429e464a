/*
 * Calls each function once with every i below CALLS. tests/analysis/test_values_memory.py has the same sums.
 */
#include <stdio.h>
#include <string.h>

#define KEPT __attribute__((noinline))

enum {
	CALLS = 12
};

struct point {
	int x;
	float y;
};

struct request {
	const char *path;
	long len;
	char method[8];
	int urgent : 3;
	struct request *next;
	struct point points[3];
};

struct mixed {
	double weight;
	long count;
};

struct large {
	long words[5];
};

static const char *const names[] = { "/etc/hosts", "", "na\xc3\xafve \"x\"\n" };
volatile double sink;
const void *volatile escaped; /* so that the caller fills in members that are never read */

KEPT const char *serve(char *name, const struct request *r, const struct point *v, const int *p)
{
	sink += name[0] + v[2].x + *p;
	escaped = r;
	name[0] = '#';
	return r->path;
}

KEPT double scale(double factor, int i, float bias, struct mixed m)
{
	return factor * i + bias + m.weight + (double)m.count;
}

KEPT struct mixed mix(int i)
{
	return (struct mixed){ i / 4.0, -i };
}

KEPT struct large widen(struct large from)
{
	return (struct large){ { from.words[4], 1, 2, 3, from.words[0] } };
}

int main(void)
{
	for (int i = 0; i < CALLS; i++) {
		char name[32];
		int number = i % 2;
		struct request last = { NULL, 7 };
		struct request r = { names[i % 3], 100L * (i % 4), "GET", i % 2 ? -1 : 2,
				     i % 4 ? &last : NULL };

		r.points[2] = (struct point){ i % 3, 0.5F };
		snprintf(name, sizeof(name), "%s", names[i % 3]);
		sink += *serve(name, &r, r.points, &number);
		sink += scale(i % 2 + 0.5, i % 3, 0.25F, (struct mixed){ 8, i % 2 });
		sink += mix(i % 3).weight;
		sink += (double)widen((struct large){ { i % 2, 0, 0, 0, 9 } }).words[4];
	}
}
