// Two lambdas and a local functor, all inlined, to which GCC gives no linkage names.
#include <ctime>

static volatile unsigned long sink = 1;

namespace
{
struct Halve {
	[[gnu::always_inline]] void operator()(int count) const
	{
		while (count--)
			sink = sink / 2 + count;
	}
};
} // namespace

template <class Work> [[gnu::always_inline]] static inline void repeat(Work work)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 25; clock() < end;)
		work(1000000);
}

namespace shop
{
[[gnu::noipa]] void pay()
{
	repeat([](auto count) __attribute__((always_inline)) {
		while (count--)
			sink = sink * 3;
	});
}
} // namespace shop

int main()
{
	repeat([](int count) __attribute__((always_inline)) {
		while (count--)
			sink = sink + count;
	});
	shop::pay();
	repeat(Halve());
}
