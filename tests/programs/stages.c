/* Four stages in turns, as in a program that handles requests. -DPARSE_MILLISECONDS=11 plants
 * a regression. */
#include "cpu_time.h"

#ifndef PARSE_MILLISECONDS
#define PARSE_MILLISECONDS 10
#endif

void parse(long), plan(long), execute(long), reply(long);

SPINNER(parse)
SPINNER(plan)
SPINNER(execute)
SPINNER(reply)

int main(void)
{
	for (int turn = 0; turn < 16; turn++) {
		parse(PARSE_MILLISECONDS);
		plan(7);
		execute(5);
		reply(3);
	}
	return 0;
}
