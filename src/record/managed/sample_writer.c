#include "record/managed/sample_writer.h"

#include "format/encode.h"
#include "format/managed.h"

enum {
	/* A program can make functions without end. Beyond this, known ones are written again. */
	MAX_KNOWN_SIZE = 64 << 20
};

static void append_text(struct buffer *out, const char *text)
{
	buffer_append(out, text ?: "", strlen(text ?: "") + 1);
}

static struct error *write_function(struct sample_writer *writer, const struct runtime_function *function,
				    int32_t pid, uint32_t *number)
{
	struct managed_function_chunk fields = { 0, function->runtime->has_code ? pid : 0,
						 function->first_line,
						 function->is_label ? MANAGED_IS_LABEL : 0 };
	struct buffer *chunk = &writer->chunk;

	if (writer->known_size > MAX_KNOWN_SIZE) {
		writer->first_known += interner_count(&writer->known);
		writer->known_size = 0;
		interner_free(&writer->known);
	}
	chunk->size = 0;
	buffer_append(chunk, &fields, sizeof(fields));
	append_text(chunk, function->runtime->language);
	append_text(chunk, function->symbol);
	append_text(chunk, function->file);

	uint32_t count = interner_count(&writer->known);
	uint32_t id = chunk->failed ? NO_ID : interner_add(&writer->known, chunk->bytes, chunk->size);

	TRY_ALLOC(id != NO_ID);
	*number = writer->first_known + id;
	if (*number >= MANAGED_MAX_FUNCTIONS)
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE, "the recording has too many interpreted functions"),
			"split it with --switch-output");
	if (id < count)
		return NULL;
	memcpy(chunk->bytes, number, sizeof(*number));
	encode_chunk(&writer->functions, CHUNK_MANAGED_FUNCTION, MANAGED_CHUNK_VERSION, chunk->bytes,
		     chunk->size);
	writer->known_size += chunk->size;
	return NULL;
}

static struct error *number_functions(struct sample_writer *writer, struct managed_reading *reading,
				      int32_t pid)
{
	/* The instances of a process are made and dropped together. */
	uint64_t instance = reading->instances.items[0]->number;

	TRY_ALLOC(writer->recent || (writer->recent = calloc(RECENT_FUNCTIONS, sizeof(*writer->recent))));
	for (uint32_t i = 0; i < reading->reference_count; i++) {
		const struct runtime_function *function = reading->references[i].function;
		struct recent_function *recent =
			&writer->recent[((uintptr_t)function * 0x9e3779b97f4a7c15 >> 32) % RECENT_FUNCTIONS];

		if (!function)
			continue;
		if (recent->function != function || recent->instance != instance) {
			*recent = (struct recent_function){ 0 };
			TRY(write_function(writer, function, pid, &recent->number));
			*recent = (struct recent_function){ function, instance, recent->number };
		}
		reading->words[reading->references[i].word] |= (uint64_t)recent->number << 32;
	}
	return NULL;
}

/* A walk needs all the registers, and the recording may have fewer, or none. */
static void put_fields(struct buffer *out, const struct record *record, const struct sample *sample,
		       const struct perf_event_attr *attr)
{
	const struct sample_registers *registers = &sample->user_registers;
	const uint8_t *from = record->bytes + RECORD_HEADER_SIZE + sizeof(uint64_t);

	if (sample->event->attr.sample_regs_user != attr->sample_regs_user) {
		size_t index = 0;

		buffer_append(out, from, registers->values.bytes - sizeof(uint64_t) - from);
		if (attr->sample_type & PERF_SAMPLE_REGS_USER)
			encode_u64(out, registers->abi);
		for (uint64_t mask = registers->mask; mask; mask &= mask - 1, index++)
			if (mask & -mask & attr->sample_regs_user)
				encode_u64(out, words_get(registers->values, index));
		from = registers->values.bytes + sizeof(uint64_t) * registers->values.count;
	}
	buffer_append(out, from, record->bytes + record->size - from);
}

struct error *sample_writer_add(struct sample_writer *writer, const struct record *record,
				const struct sample *sample, const struct counter *original,
				struct managed_reading *reading)
{
	struct buffer *out = &writer->samples;

	TRY(reading ? number_functions(writer, reading, sample->pid) : NULL);

	size_t start = encode_begin(out, PERF_RECORD_SAMPLE, record->misc);

	encode_u64(out, original->ids.items[0]);
	put_fields(out, record, sample, &original->attr);
	if (reading)
		buffer_append(out, reading->words, sizeof(uint64_t) * reading->word_count);
	else if (out->size - start + sizeof(uint64_t) <= PERF_MAX_RECORD_SIZE)
		encode_u64(out, managed_head(MANAGED_UNVERIFIED));
	encode_end(out, start);
	TRY_ALLOC(!out->failed && !writer->functions.failed);
	return NULL;
}

void sample_writer_free(struct sample_writer *writer)
{
	buffer_free(&writer->functions);
	buffer_free(&writer->samples);
	buffer_free(&writer->chunk);
	interner_free(&writer->known);
	free(writer->recent);
	*writer = (struct sample_writer){ 0 };
}
