#include "view/inspect/dump_sample.h"

#include <ctype.h>
#include <inttypes.h>

#include "format/managed.h"
#include "view/sample_words.h"

void dump_callchain(struct buffer *out, struct words callchain)
{
	buffer_printf(out, "... FP chain: nr:%u\n", callchain.count);
	for (uint32_t i = 0; i < callchain.count; i++) {
		buffer_string(out, "..... ");
		buffer_unsigned_padded(out, i, 2, ' ');
		buffer_string(out, ": ");
		buffer_hex_padded(out, words_get(callchain, i), 16, '0');
		buffer_char(out, '\n');
	}
}

void dump_counters(struct buffer *out, const struct sample_counters *counters)
{
	buffer_string(out, "... sample_read:\n");
	if (counters->format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		buffer_printf(out, "...... time enabled %016" PRIx64 "\n", counters->time_enabled);
	if (counters->format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		buffer_printf(out, "...... time running %016" PRIx64 "\n", counters->time_running);
	if (counters->format & PERF_FORMAT_GROUP)
		buffer_printf(out, ".... group nr %u\n", counters->count);
	for (uint32_t i = 0; i < counters->count; i++) {
		struct sample_counter counter = sample_counter(counters, i);

		buffer_printf(out, "..... id %016" PRIx64 ", value %016" PRIx64, counter.id, counter.value);
		if (counters->format & FORMAT_LOST)
			buffer_printf(out, ", lost %" PRIu64, counter.lost);
		buffer_char(out, '\n');
	}
}

static void dump_branches(struct buffer *out, const struct sample *sample)
{
	buffer_printf(out, "... branch %s: nr:%zu\n",
		      event_has_branch_call_stacks(sample->event) ? "callstack" : "stack",
		      sample_branch_count(sample));
	for (size_t i = 0; i < sample_branch_count(sample); i++) {
		struct sample_branch branch = sample_branch(sample, i);

		buffer_printf(out, "..... %2zu: %016" PRIx64 " -> %016" PRIx64 " %u cycles %c%c%c%c %x\n", i,
			      branch.from, branch.to, branch.cycles, branch.mispredicted ? 'M' : ' ',
			      branch.predicted ? 'P' : ' ', branch.aborted ? 'A' : ' ',
			      branch.in_transaction ? 'T' : ' ', branch.type);
	}
}

static void dump_register_name(struct buffer *out, enum arch arch, unsigned bit)
{
	char scratch[REGISTER_NAME_SIZE];
	bool capitals = arch == ARCH_X86_64 || arch == ARCH_I386;
	size_t start = out->size;

	for (const char *name = register_name(arch, bit, scratch); *name; name++)
		buffer_char(out, (char)(capitals ? toupper(*name) : *name));
	buffer_repeat(out, ' ', 5 - (ptrdiff_t)(out->size - start));
}

static void dump_registers(struct buffer *out, const char *kind, const struct sample_registers *registers,
			   enum arch arch)
{
	uint64_t mask = registers->mask;

	if (registers->abi == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	buffer_printf(out, "... %s regs: mask 0x%" PRIx64 " ABI %s\n", kind, mask,
		      registers->abi == PERF_SAMPLE_REGS_ABI_32 ? "32-bit" : "64-bit");
	for (uint32_t i = 0; i < registers->values.count; i++, mask &= mask - 1) {
		buffer_string(out, ".... ");
		dump_register_name(out, arch, __builtin_ctzll(mask));
		buffer_printf(out, " 0x%016" PRIx64 "\n", words_get(registers->values, i));
	}
}

static void dump_numbers(struct buffer *out, const struct sample *sample)
{
	const struct {
		uint64_t fields;
		const char *label;
		uint64_t value;
		bool hex;
	} numbers[] = {
		{ PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER, "... id: ", sample->id },
		{ PERF_SAMPLE_STREAM_ID, "... stream id: ", sample->stream_id },
		{ PERF_SAMPLE_RAW, "... raw: size ", sample->raw.size },
		{ PERF_SAMPLE_WEIGHT, "... weight: ", sample->weight },
		{ PERF_SAMPLE_DATA_SRC, " . data_src: 0x", sample->data_source, true },
		{ PERF_SAMPLE_PHYS_ADDR, " .. phys_addr: 0x", sample->phys_addr, true },
		{ PERF_SAMPLE_DATA_PAGE_SIZE, " .. data page size: ", sample->data_page_size },
		{ PERF_SAMPLE_CODE_PAGE_SIZE, " .. code page size: ", sample->code_page_size },
		{ PERF_SAMPLE_TRANSACTION, "... transaction: ", sample->transaction, true },
		{ PERF_SAMPLE_CGROUP, "... cgroup: ", sample->cgroup },
		{ PERF_SAMPLE_AUX, "... aux: size ", sample->aux.size },
	};

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (sample->event->attr.sample_type & numbers[i].fields)
			buffer_printf(out, numbers[i].hex ? "%s%" PRIx64 "\n" : "%s%" PRIu64 "\n",
				      numbers[i].label, numbers[i].value);
}

static void dump_managed(struct buffer *out, const struct sample *sample)
{
	static const char *const tags[1 << (64 - MANAGED_TAG_SHIFT)] = {
		[MANAGED_RETURN] = "return address",	   [MANAGED_EXACT] = "address",
		[MANAGED_AFTER] = "after native frames:",  [MANAGED_ANCHOR] = "anchor",
		[MANAGED_MACHINE] = "machine frames from", [MANAGED_CALLER] = "native caller",
	};
	struct cursor words =
		cursor_over(sample->managed.bytes, 8ULL * sample->managed.count, sample->managed.swapped);
	uint16_t flags = cursor_u64(&words);

	buffer_printf(out, "... managed frames:%s%s%s\n", flags & MANAGED_UNVERIFIED ? " unverified" : "",
		      flags & MANAGED_CUT ? " cut" : "", flags & MANAGED_NAMES_LEAF ? " names-leaf" : "");
	while (words.left && !words.overrun) {
		uint64_t word = cursor_u64(&words), value = managed_value(word);

		if (managed_tag(word) == MANAGED_FUNCTION)
			buffer_printf(out, "..... function %" PRIu64 " line %u", value >> 32,
				      (uint32_t)value);
		else
			buffer_printf(out, "..... %s %#" PRIx64, tags[managed_tag(word)] ?: "unknown", value);
		if (managed_tag(word) == MANAGED_CALLER) {
			buffer_printf(out, " sp %#" PRIx64, cursor_u64(&words));
			buffer_printf(out, " fp %#" PRIx64, cursor_u64(&words));
			buffer_printf(out, " stack words %u", cursor_words(&words, cursor_u64(&words)).count);
		}
		buffer_char(out, '\n');
	}
}

void dump_sample(struct buffer *out, const struct sample *sample, uint16_t misc, enum arch arch)
{
	const struct event *event = sample->event;

	buffer_printf(out, "(IP, 0x%x): %d/%d: %#" PRIx64 " period: %" PRIu64 " addr: %#" PRIx64 "\n", misc,
		      sample->pid, sample->tid, sample->ip, sample->period, sample->addr);
	if (event_samples(event, PERF_SAMPLE_CALLCHAIN))
		dump_callchain(out, sample->callchain);
	if (event_samples(event, PERF_SAMPLE_BRANCH_STACK))
		dump_branches(out, sample);
	dump_registers(out, "user", &sample->user_registers, arch);
	dump_registers(out, "intr", &sample->interrupt_registers, arch);
	if (event_samples(event, PERF_SAMPLE_STACK_USER))
		buffer_printf(out, "... ustack: size %u\n", sample->user_stack.size);
	if (event_samples(event, PERF_SAMPLE_WEIGHT_STRUCT))
		buffer_printf(out, "... weight: %" PRIu64 ",0x%x,0x%x\n", sample->weight, sample->weight2,
			      sample->weight3);
	dump_numbers(out, sample);
	if (event_samples(event, PERF_SAMPLE_READ))
		dump_counters(out, &sample->counters);
	if (sample->managed.count)
		dump_managed(out, sample);
}
