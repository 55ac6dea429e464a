/* Spends three times as long in heavy() as in light(). */
#include "cpu_time.h"

SPINNER(heavy)
SPINNER(light)

int main(void)
{
	for (int round = 0; round < 10; round++) {
		heavy(30);
		light(10);
	}
	return 0;
}
