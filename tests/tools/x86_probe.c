/* x86_probe 32|64: for each line of hexadecimal bytes, prints the size of the instruction that they start. */
#include <stdio.h>

#include "arch/x86_instruction.h"

int main(int count, char **arguments)
{
	char line[256];

	if (count != 2)
		return 2;
	while (fgets(line, sizeof(line), stdin)) {
		uint8_t bytes[32] = { 0 };
		char *at = line;

		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = (uint8_t)strtoul(at, &at, 16);
		printf("%d\n", x86_instruction_read(bytes, sizeof(bytes), !strcmp(arguments[1], "64")).size);
	}
	return 0;
}
