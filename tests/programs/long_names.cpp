// Two instances of a template, whose names have thousands of columns and differ only in their last argument.
#include <ctime>

template <class First, class Second> struct Pair {
};
template <int depth> struct Nest {
	using type = Pair<typename Nest<depth - 1>::type, typename Nest<depth - 1>::type>;
};
template <> struct Nest<0> {
	using type = unsigned long;
};
struct Order;
struct Invoice;

template <class Shape, class Key> struct Cache {
	volatile long slots[64];

	[[gnu::always_inline]] long probe(long at)
	{
		return slots[at & 63]++;
	}

	[[gnu::noipa]] long find(long count)
	{
		long sum = 0;

		while (count--)
			sum += probe(count);
		return sum;
	}
};

Cache<Nest<8>::type, Order> orders;
Cache<Nest<8>::type, Invoice> invoices;

int main()
{
	long sum = 0;

	while (clock() < CLOCKS_PER_SEC / 8)
		sum += orders.find(300000) + invoices.find(100000);
	return sum == 1;
}
