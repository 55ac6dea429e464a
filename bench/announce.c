/*
 * Prints what announcing a function costs: announce DIR COUNT WAY
 *
 * WAY is "name" for the name and code, "full" to add lines and unwind tables, or "write" for one bare write()
 * of as many bytes as "full" makes. The result is the mean in nanoseconds.
 */
#include <fcntl.h>
#include <sonde/jit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	CODE_SIZE = 256,
	LINES = 8
};

static const uint8_t bytes[CODE_SIZE];

/* A CIE and one FDE, both for x86-64. Nothing here runs the code. */
struct frames {
	uint8_t cie[24];
	uint32_t length, back_to_cie;
	uint64_t start, size;
	uint8_t rules[8];
};

static void check(int result)
{
	if (result) {
		fprintf(stderr, "announce: %s\n", sonde_jit_describe(result));
		exit(1);
	}
}

static void announce(struct sonde_jit *jit, long count, int full)
{
	struct sonde_jit_line lines[LINES];
	struct frames frames = { { 20, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1 },
				 28,
				 28,
				 0,
				 CODE_SIZE,
				 { 0x41, 0x0e, 16 } };
	struct sonde_jit_code code = { sizeof(code), "com.example.Orders.total(List, int)", .bytes = bytes,
				       .code_size = CODE_SIZE };

	for (uint32_t i = 0; i < LINES; i++)
		lines[i] = (struct sonde_jit_line){ i * CODE_SIZE / LINES, 10 + i,
						    .file = "com/example/Orders.java" };
	if (full) {
		code.lines = lines;
		code.line_count = LINES;
		code.eh_frame = &frames;
		code.eh_frame_size = sizeof(frames);
	}
	for (long i = 0; i < count; i++) {
		frames.start = code.address = 0x10000000 + i * CODE_SIZE;
		check(sonde_jit_load(jit, &code, NULL));
	}
}

static off_t dump_size(struct sonde_jit *jit)
{
	struct stat status;

	if (stat(sonde_jit_path(jit), &status))
		exit(1);
	return status.st_size;
}

static void write_alike(struct sonde_jit *jit, long count)
{
	static const uint8_t zeros[4096];
	off_t size = -dump_size(jit);

	announce(jit, 1, 1);
	size += dump_size(jit);

	int fd = open(sonde_jit_path(jit), O_WRONLY | O_APPEND);

	for (long i = 1; i < count; i++)
		if (write(fd, zeros, size) != size)
			exit(1);
	close(fd);
}

int main(int argc, char **argv)
{
	long count = argc == 4 ? strtol(argv[2], NULL, 10) : 0;
	struct sonde_jit *jit;

	if (count <= 0) {
		fputs("usage: announce DIR COUNT name|full|write\n", stderr);
		return 2;
	}
	check(sonde_jit_open(&(struct sonde_jit_options){ sizeof(struct sonde_jit_options), argv[1] }, &jit));

	uint64_t start = sonde_jit_now(jit);

	if (!strcmp(argv[3], "write"))
		write_alike(jit, count);
	else
		announce(jit, count, !strcmp(argv[3], "full"));
	printf("%.0f\n", (double)(sonde_jit_now(jit) - start) / (double)count);
	sonde_jit_close(jit);
	return 0;
}
