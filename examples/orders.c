/* Values a book of orders at each change of the market: something for `sonde mem --layout` to improve. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	ORDERS = 50000,
	INSTRUMENTS = 64,
	TICKS_DEFAULT = 6000
};

/* It grew over the years, with each new field at the end. */
struct order {
	uint64_t id;
	int64_t limit_price;
	char client[64];
	uint64_t created_at;
	uint32_t remaining;
	char reference[64];
	char venue[16];
	uint16_t instrument;
	char desk[64];
	uint64_t expires_at;
	int64_t exposure;
	char comment[56];
};

/* Returns the sum over all orders. */
__attribute__((noinline)) static int64_t revalue(struct order *book, const int64_t *prices)
{
	int64_t total = 0;

	for (struct order *order = book; order < book + ORDERS; order++) {
		order->exposure = (prices[order->instrument] - order->limit_price) * order->remaining;
		total += order->exposure;
	}
	return total;
}

int main(int argc, char **argv)
{
	long ticks = argc > 1 ? strtol(argv[1], NULL, 10) : TICKS_DEFAULT;
	struct order *book = calloc(ORDERS, sizeof(*book));
	int64_t prices[INSTRUMENTS], worst = INT64_MAX;

	if (!book)
		return 1;
	for (size_t i = 0; i < INSTRUMENTS; i++)
		prices[i] = 1000;
	for (uint32_t i = 0; i < ORDERS; i++)
		book[i] = (struct order){ .id = i,
					  .limit_price = 900 + i % 200,
					  .remaining = 1 + i % 97,
					  .instrument = i % INSTRUMENTS };
	for (long tick = 0; tick < ticks; tick++) {
		prices[tick % INSTRUMENTS] += tick % 7 - 3;

		int64_t total = revalue(book, prices);

		worst = total < worst ? total : worst;
	}
	printf("worst exposure: %lld\n", (long long)worst);
	free(book);
	return 0;
}
