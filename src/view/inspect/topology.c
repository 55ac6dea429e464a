#include "view/inspect/topology.h"

#include <inttypes.h>

#include "base/text.h"
#include "format/sample.h"

/* A count, and so many lists of CPUs. */
static void print_siblings(struct buffer *out, struct cursor *section, const char *level)
{
	for (uint32_t count = cursor_u32(section); count && section->left; count--) {
		buffer_printf(out, "# sibling %-7s : ", level);
		text_append(out, feature_string(section));
		buffer_char(out, '\n');
	}
}

/* Later releases added to the section: a core and a socket for each CPU, then the dies and each CPU's. */
static void print_cpus(struct buffer *out, struct cursor section, uint32_t count)
{
	CLEANUP(buffer_free) struct buffer threads = { 0 };

	print_siblings(out, &section, "sockets");
	print_siblings(&threads, &section, "threads");

	struct cursor ids = cursor_split(&section, (uint64_t)count * 2 * sizeof(uint32_t));

	print_siblings(out, &section, "dies");
	buffer_append(out, threads.bytes, threads.size);
	out->failed |= threads.failed;
	for (uint32_t cpu = 0; ids.left; cpu++) {
		buffer_printf(out, "# CPU %u: Core ID %d, ", cpu, (int32_t)cursor_u32(&ids));
		if (section.left)
			buffer_printf(out, "Die ID %d, ", (int32_t)cursor_u32(&section));
		buffer_printf(out, "Socket ID %d\n", (int32_t)cursor_u32(&ids));
	}
}

static void print_nodes(struct buffer *out, struct cursor section)
{
	for (uint32_t count = cursor_u32(&section); count; count--) {
		uint32_t node = cursor_u32(&section);
		uint64_t total = cursor_u64(&section);
		uint64_t unused = cursor_u64(&section);
		const char *cpus = feature_string(&section);

		if (section.overrun)
			return;
		buffer_printf(out,
			      "# node%u meminfo  : total = %" PRIu64 " kB, free = %" PRIu64
			      " kB\n# node%u cpu list : ",
			      node, total, unused, node);
		text_append(out, cpus);
		buffer_char(out, '\n');
	}
}

static void print_caches(struct buffer *out, struct cursor section)
{
	cursor_u32(&section); /* a version */

	uint32_t count = cursor_u32(&section);

	buffer_string(out, count ? "# CPU cache info:\n" : "");
	for (; count; count--) {
		uint32_t level = cursor_u32(&section);

		cursor_bytes(&section, 3 * sizeof(uint32_t)); /* the size of a line, the sets and the ways */

		const char *type = feature_string(&section);
		const char *size = feature_string(&section);
		const char *cpus = feature_string(&section);

		if (section.overrun)
			return;
		buffer_printf(out, "#  L%u ", level);
		text_append_padded(out, type, -16);
		text_append_padded(out, size, 8);
		buffer_string(out, " [");
		text_append(out, cpus);
		buffer_string(out, "]\n");
	}
}

static bool has_bit(struct words bits, uint64_t bit)
{
	return bit / 64 < bits.count && words_get(bits, bit / 64) >> bit % 64 & 1;
}

/* A node's size, and its blocks as ranges. */
static void print_blocks(struct buffer *out, struct words blocks, uint64_t block_size)
{
	const char *unit = "BKMG", *separator = "";
	uint64_t size = 0;

	for (size_t i = 0; i < blocks.count; i++)
		size += __builtin_popcountll(words_get(blocks, i)) * block_size;
	for (; size >= 1024 && unit[1]; unit++)
		size /= 1024;
	buffer_printf(out, " [%" PRIu64 "%c]: ", size, *unit);
	for (uint64_t bit = 0; bit < 64 * (uint64_t)blocks.count; bit++) {
		bool continues = bit && has_bit(blocks, bit - 1);

		if (!has_bit(blocks, bit) || (continues && has_bit(blocks, bit + 1)))
			continue;
		buffer_printf(out, "%s%" PRIu64, continues ? "-" : separator, bit);
		separator = ",";
	}
	buffer_char(out, '\n');
}

static void print_memory(struct buffer *out, struct cursor section)
{
	cursor_u64(&section); /* a version */

	uint64_t block_size = cursor_u64(&section);
	uint64_t count = cursor_u64(&section);

	if (!section.overrun)
		buffer_printf(out, "# memory nodes (nr %" PRIu64 ", block size %#" PRIx64 "):\n", count,
			      block_size);
	for (; count; count--) {
		uint64_t node = cursor_u64(&section);

		cursor_u64(&section); /* the number of bits, which follows again */

		uint64_t bits = cursor_u64(&section);
		struct words blocks = cursor_words(&section, bits / 64 + (bits % 64 != 0));

		if (section.overrun)
			return;
		buffer_printf(out, "#  %3" PRIu64, node);
		print_blocks(out, blocks, block_size);
	}
}

void topology_print(struct buffer *out, const struct metadata *metadata)
{
	print_cpus(out, metadata_feature(metadata, FEATURE_CPU_TOPOLOGY), metadata->cpus_available);
	print_nodes(out, metadata_feature(metadata, FEATURE_NUMA_TOPOLOGY));
	print_caches(out, metadata_feature(metadata, FEATURE_CACHE));
	print_memory(out, metadata_feature(metadata, FEATURE_MEM_TOPOLOGY));
}
