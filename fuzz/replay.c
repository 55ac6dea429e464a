/* Stands in for libFuzzer with any compiler: fuzz --target=NAME FILE... runs the target once on each file. */
#include "base/file.h"
#include "fuzz.h"

int main(int count, char **arguments)
{
	LLVMFuzzerInitialize(&count, &arguments);
	for (int i = 2; i < count; i++) {
		CLEANUP(buffer_free) struct buffer input = { 0 };

		fprintf(stderr, "running %s\n", arguments[i]);
		REQUIRE(succeeds(file_read_all(arguments[i], &input)));

		/* Without room to spare, a read beyond the end shows. */
		CLEANUP(free_pointer) uint8_t *exact = malloc(max_u64(input.size, 1));

		REQUIRE(exact);
		LLVMFuzzerTestOneInput(memcpy(exact, input.bytes, input.size), input.size);
	}
	return 0;
}
