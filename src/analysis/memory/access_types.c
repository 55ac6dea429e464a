#include "analysis/memory/access_types.h"

#include <stdio.h>

#include "analysis/types/inference.h"
#include "base/parallel.h"

struct question {
	const struct frame_key *instruction;
	struct accessor *accessor;
	struct access_type answer; /* only in the first about an instruction */
};

/*
 * The questions about one binary, by address. Binaries are studied side by side, each with names of its own.
 */
struct binary_questions {
	struct question *first, *end;
	struct interner names;
};

struct inquiry {
	struct accesses *accesses;
	VECTOR(struct question) questions;
	VECTOR(struct binary_questions) binaries;
};

struct typist {
	struct binary *binary;
	struct type_reader reader;
	struct inference inference;
};

static void inquiry_free(struct inquiry *inquiry)
{
	vector_for_each(binary, &inquiry->binaries)
		interner_free(&binary->names);
	vector_free(&inquiry->binaries);
	vector_free(&inquiry->questions);
}

static void typist_free(struct typist *typist)
{
	inference_free(&typist->inference);
	buffer_free(&typist->reader.text);
	binary_release(&typist->binary);
}

static const struct frame_key *instruction_of(const struct accesses *accesses,
					      const struct accessor *accessor)
{
	return &engine_frame(accesses->engine, accessor->key.instruction - 1)->key;
}

static struct error *open_object(struct typist *typist, const struct accesses *accesses,
				 const struct object *object)
{
	TRY(binaries_acquire(engine_binaries(accesses->engine), object, &typist->binary));
	typist->reader.image = typist->binary->image;
	return NULL;
}

static struct error *infer(struct typist *typist, const struct frame_key *instruction,
			   struct access_type *type)
{
	const struct routine *function = NULL;
	struct elf_address address;

	*type = (struct access_type){ TYPE_NOT_NATIVE };
	if (!image_address_of(typist->reader.image, FILE_OFFSET(instruction->offset), &address))
		return NULL;
	TRY(image_routine_at(typist->reader.image, address, &function));
	function = routine_outermost(function);
	type->doubt = TYPE_NO_DEBUG_INFO;
	if (!function)
		return NULL;
	if (function != typist->inference.function) {
		inference_free(&typist->inference);
		TRY(inference_start(&typist->inference, &typist->reader, typist->binary, function));
	}
	return inference_ask(&typist->inference, address.value, type);
}

/* Equal names get equal pointers, and equal numbers. */
static struct error *keep_type(struct accesses *accesses, struct access_type type, struct accessor *accessor)
{
	const char **texts[] = { &type.outer_name, &type.field, &type.type };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		TRY_ALLOC(!*texts[i] ||
			  (*texts[i] = interner_text(&accesses->areas.names, *texts[i], strlen(*texts[i]))));

	const uint64_t names[] = { (uintptr_t)type.outer_name, (uintptr_t)type.field, (uintptr_t)type.type,
				   type.outer && !type.field ? type.offset : 0 };

	accessor->type = arena_copy(&accesses->types.arena, &type, sizeof(type));
	accessor->type_id = type.outer_name ? interner_add(&accesses->types, names, sizeof(names)) + 1 : 0;
	TRY_ALLOC(accessor->type && (accessor->type_id || !type.outer_name));
	return NULL;
}

static struct error *ask(struct inquiry *inquiry, struct accessor *accessor)
{
	struct accesses *accesses = inquiry->accesses;
	const struct frame_key *key = accessor->key.instruction ? instruction_of(accesses, accessor) : NULL;
	const struct frame_key *charged = key ?: &engine_frame(accesses->engine, accessor->key.frame)->key;

	if (accessor->type || !accessor->outside_globals)
		return NULL;
	/* The kernel patches its code as it boots, so its file would mislead. */
	if (charged->jit || !charged->object || charged->object->kind != OBJECT_BINARY ||
	    charged->mode != PERF_RECORD_MISC_USER)
		return keep_type(accesses, (struct access_type){ TYPE_NOT_NATIVE }, accessor);
	if (!key)
		return keep_type(accesses, (struct access_type){ TYPE_INEXACT }, accessor);
	TRY_ALLOC(vector_push(&inquiry->questions, (struct question){ key, accessor }));
	return NULL;
}

static int compare_questions(const void *left, const void *right)
{
	const struct frame_key *a = ((const struct question *)left)->instruction;
	const struct frame_key *b = ((const struct question *)right)->instruction;

	return COMPARE(a->object->id, b->object->id) ?: COMPARE(a->offset, b->offset);
}

static struct error *answer_for_binary(void *context, unsigned worker, size_t index)
{
	const struct inquiry *inquiry = context;
	struct binary_questions *own = &inquiry->binaries.items[index];
	CLEANUP(typist_free) struct typist typist = { .reader.names = &own->names };

	(void)worker;
	TRY(open_object(&typist, inquiry->accesses, own->first->instruction->object));
	for (struct question *question = own->first; question < own->end; question++)
		if (question == own->first || compare_questions(question - 1, question))
			TRY(infer(&typist, question->instruction, &question->answer));
	return NULL;
}

static struct error *answer(struct inquiry *inquiry)
{
	const struct question *first = inquiry->questions.items;

	vector_sort(&inquiry->questions, compare_questions);
	vector_for_each(question, &inquiry->questions) {
		if (question == first || question[-1].instruction->object != question->instruction->object)
			TRY_ALLOC(vector_push(&inquiry->binaries, (struct binary_questions){ question }));
		vector_last(&inquiry->binaries)->end = question + 1;
	}
	TRY(parallel_for(engine_jobs(inquiry->accesses->engine), inquiry->binaries.count, answer_for_binary,
			 inquiry));
	vector_for_each(question, &inquiry->questions) {
		if (question == first || compare_questions(question - 1, question)) {
			TRY(keep_type(inquiry->accesses, question->answer, question->accessor));
			continue;
		}
		question->accessor->type = question[-1].accessor->type;
		question->accessor->type_id = question[-1].accessor->type_id;
	}
	return NULL;
}

static struct error *count_types(struct accesses *accesses)
{
	CLEANUP(vector_cleanup) u64_vector undescribed = { 0 }; /* by object */
	struct access_summary *summary = &accesses->summary;

	vector_for_each(accessor, &accesses->accessors.values) {
		if (!accessor->type)
			continue;
		summary->types[accessor->type->doubt] += accessor->outside_globals;
		summary->in_structs += accessor->type->outer ? accessor->outside_globals : 0;
		if (accessor->type->doubt != TYPE_NO_DEBUG_INFO)
			continue;

		const struct frame *frame = engine_frame(accesses->engine, accessor->key.instruction - 1);
		uint32_t object = frame->key.object->id;

		TRY_ALLOC(object < undescribed.count || vector_resize(&undescribed, object + 1));

		uint64_t sum = undescribed.items[object] += accessor->outside_globals;

		if (sum < summary->most_undescribed ||
		    (sum == summary->most_undescribed &&
		     strcmp(frame_object_name(frame), summary->undescribed_object) > 0))
			continue;
		summary->most_undescribed = sum;
		snprintf(summary->undescribed_object, sizeof(summary->undescribed_object), "%s",
			 frame_object_name(frame));
	}
	return NULL;
}

struct error *accesses_find_types(struct accesses *accesses)
{
	CLEANUP(inquiry_free) struct inquiry inquiry = { accesses };

	if (accesses->summary.has_types)
		return NULL;
	accesses->summary.has_types = true;
	vector_for_each(accessor, &accesses->accessors.values)
		TRY(ask(&inquiry, accessor));
	TRY(answer(&inquiry));
	return count_types(accesses);
}

struct error *accesses_find_some_types(struct accesses *accesses, const u32_vector *accessors)
{
	CLEANUP(inquiry_free) struct inquiry inquiry = { accesses };

	vector_for_each(number, accessors)
		TRY(ask(&inquiry, &accesses->accessors.values.items[*number]));
	return answer(&inquiry);
}

const struct access_type *access_type_of(const struct accesses *accesses, const struct access *access)
{
	static const struct access_type none;

	return (area_is_typed_by_code(access_area(accesses, access)) ? accessor_of(accesses, access)->type
								     : NULL)
		       ?: &none;
}

struct error *accessor_neighbour(struct accesses *accesses, const struct accessor *accessor, uint64_t offset,
				 struct access_type *neighbour)
{
	CLEANUP(typist_free) struct typist typist = { .reader.names = &accesses->areas.names };

	TRY(open_object(&typist, accesses, instruction_of(accesses, accessor)->object));
	*neighbour = verdict_on_member(&typist.reader, accessor->type->outer, offset);
	TRY_ALLOC(!typist.reader.failed);
	return NULL;
}

static struct error *type_of_global(struct accesses *accesses, const struct access *access,
				    struct access_type *type)
{
	CLEANUP(typist_free) struct typist typist = { .reader.names = &accesses->areas.names };
	const struct data_area *area = access_area(accesses, access);
	struct variable variable;

	TRY(data_variable_at(&accesses->areas, area, access->address, &variable));
	if (!variable.type)
		return NULL;
	TRY(open_object(&typist, accesses, area->image));

	uint64_t offset = access->address - area->origin - variable.start;

	for (; variable.type->kind == DATA_ARRAY && variable.type->element->size;
	     variable.type = variable.type->element)
		offset %= variable.type->element->size;
	*type = verdict_on_member(&typist.reader, variable.type, offset);
	TRY_ALLOC(!typist.reader.failed);
	return NULL;
}

struct error *access_struct_place(struct accesses *accesses, const struct access *access,
				  struct struct_place *place)
{
	const struct object *object = access_area(accesses, access)->image;
	struct access_type type = *access_type_of(accesses, access);

	if (object)
		TRY(type_of_global(accesses, access, &type));
	else if (type.outer)
		object = instruction_of(accesses, accessor_of(accesses, access))->object;
	*place = (struct struct_place){ type.outer,  type.outer_name,	object,
					type.offset, type.exact_offset, type.is_indexed };
	return NULL;
}
