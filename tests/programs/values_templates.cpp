// Calls the instances of templates with known arguments. With -DLIBRARY it is a library that has one more.
#include <utility>

#define KEPT __attribute__((noinline))

static volatile long sink;

namespace store
{
template <typename Key> struct Cache {
	KEPT void find(Key key, int limit)
	{
		[&]() KEPT { sink = sizeof(key) + limit; }();
	}

	KEPT void operator<<(int shift)
	{
		sink = shift + sizeof(Key);
	}

	KEPT void put(int size)
	{
		sink = size + sizeof(Key);
	}

	KEPT void put(int size, bool urgent)
	{
		sink = size + urgent + sizeof(Key);
	}
};

template <typename Item> KEPT void drop(Item item)
{
	sink = item;
}
} // namespace store

#ifdef LIBRARY
void use_library()
{
	store::Cache<bool>().find(true, 5);
}
#else
void use_library();

int main()
{
	store::Cache<int> numbers;
	store::Cache<std::pair<int, int>> pairs;

	numbers.find(1, 2);
	pairs.find({ 3, 3 }, 4);
	use_library();
	numbers << 6;
	pairs << 7;
	numbers.put(8);
	numbers.put(9, true);
	pairs.put(10, false);
	store::drop(11);
	store::drop(12L);
	return 0;
}
#endif
