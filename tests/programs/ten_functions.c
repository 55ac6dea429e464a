/* Never run: constructed recordings point into its functions f0 to f9. */
static volatile int sink;

#define FUNCTION(number)                             \
	__attribute__((noipa)) void f##number(void); \
	void f##number(void)                         \
	{                                            \
		sink += (number) + 1;                \
		sink *= 3;                           \
	}

FUNCTION(0)
FUNCTION(1)
FUNCTION(2)
FUNCTION(3)
FUNCTION(4)
FUNCTION(5)
FUNCTION(6)
FUNCTION(7)
FUNCTION(8)
FUNCTION(9)

int main(void)
{
	return sink;
}
