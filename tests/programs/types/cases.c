/*
 * Each function has one line that writes the data in question. Its comment gives the field, or after "no" the
 * reason why there is none.
 */
#include <stdatomic.h>

struct point {
	int x, y;
};

struct order {
	long id;
	double price;
	struct point at;
	short sizes[4];
	struct order *next;
	struct point *corners;
	long *counts;
	void *extra;
	union {
		long whole;
		double fraction;
	} amount;
	union {
		struct point *point;
		struct order *order;
	};
	unsigned kind : 3, state : 5, age : 24;
	atomic_long hits;
};

typedef struct {
	long length;
	struct point points[];
} path;

struct base {
	long tag;
};

struct derived {
	struct base base;
	long own;
} derived;

struct link {
	struct link *next;
};

struct item {
	long key;
	struct link link;
	long value;
} item;

struct other {
	long first, second;
};

struct order *book;
extern void escape(void *pointer);

__attribute__((noinline)) static struct order *finder(int id)
{
	escape(0);
	return book + id;
}

static inline __attribute__((always_inline)) void shift(struct point *point)
{
	point->y = 1; /* order.at.y */
}

/* clang-format off */
void case_member(struct order *order) { order->price = 1; } /* order.price */
void case_nested(struct order *order) { order->at.y = 1; } /* order.at.y */
void case_element(struct order *orders, int i) { orders[i].price = 1; } /* order.price */
void case_neighbour(struct other *pair) { pair[1].second = 1; } /* other.second */
void case_array(struct order *order, int i) { order->sizes[i] = 1; } /* order.sizes[] */
void case_previous(struct order *order, long i) { order->sizes[i - 1] = 1; } /* order.sizes[] */
void case_flexible(path *path, int i) { path->points[i].y = 1; } /* path.points[].y */
void case_loaded(struct order *order, int i) { order->next->corners[i].y = 1; } /* point.y */
void case_numbers(struct order *order, int i) { order->counts[i] = 1; } /* order.counts[] */
void case_global(int i) { book[i].price = 1; } /* order.price */
void case_result(int i) { finder(i)->price = 1; } /* order.price */
void case_atomic(struct order *order) { atomic_store_explicit(&order->hits, 1, memory_order_relaxed); } /* order.hits */
void case_named_union(struct order *order) { order->amount.whole = 1; } /* order.amount */
void case_inlined(struct order *order) { shift(&order->at); }
void case_erased(void *pointer) { struct order *order = pointer; order->price = 1; } /* order.price */
void case_derived(struct base *base) { struct derived *all = (void *)base; all->own = 1; } /* derived.own */
void case_local(void) { struct other pair; pair.second = 1; escape(&pair); } /* other.second */
void case_local_array(int i) { long sums[9]; sums[i] = 1; escape(sums); } /* sums[] */

void case_walk(struct order *order)
{
	for (; order; order = order->next)
		order->price = 1; /* order.price */
}

void case_void(void *pointer) { ((struct order *)pointer)->price = 1; } /* no untyped-pointer */
void case_void_member(struct order *order) { ((struct other *)order->extra)->second = 1; } /* no untyped-pointer */
void case_bytes(char *bytes) { ((struct order *)bytes)->price = 1; } /* no untyped-pointer */
void case_bare(long *count) { *count = 1; } /* no bare-pointer */
void case_downcast(struct base *base) { ((struct derived *)base)->own = 1; } /* no cast */
void case_container(struct other *inner) { ((long *)inner)[-1] = 1; } /* no cast */
void case_after_link(struct link *link) { ((struct item *)((char *)link - 8))->value = 1; } /* no cast */
void case_punned(struct order *order) { ((short *)order)[5] = 1; } /* no cast */
void case_offset(struct order *order, long at) { *(long *)((char *)order + at) = 1; } /* no computed-offset */
void case_union(struct order *order) { order->point->y = 1; } /* no union */
void case_bits(struct order *order, unsigned kind) { order->kind = kind; } /* no bit-fields */
void case_conflict(struct order *order) { struct other *pair = (void *)order; pair->second = 1; } /* no conflict */
void case_number(long address) { *(long *)address = 1; } /* no no-variable */
