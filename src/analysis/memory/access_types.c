#include "analysis/memory/access_types.h"

#include <stdio.h>

#include "analysis/types/inference.h"

struct question {
	const struct frame_key *instruction;
	struct accessor *accessor;
};

/* The questions come by binary and then by address. */
struct typist {
	struct accesses *accesses;
	struct binary *binary;
	struct type_reader reader;
	struct inference inference;
};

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

static struct error *open_object(struct typist *typist, const struct object *object)
{
	inference_free(&typist->inference);
	binary_release(&typist->binary);
	TRY(binaries_acquire(engine_binaries(typist->accesses->engine), object, &typist->binary));
	typist->reader.image = typist->binary->image;
	typist->reader.names = &typist->accesses->areas.names;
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

/* Equal names get equal numbers. */
static struct error *keep_type(struct accesses *accesses, struct access_type type, struct accessor *accessor)
{
	const uint64_t names[] = { (uintptr_t)type.outer_name, (uintptr_t)type.field, (uintptr_t)type.type,
				   type.outer && !type.field ? type.offset : 0 };

	accessor->type = arena_copy(&accesses->types.arena, &type, sizeof(type));
	accessor->type_id = type.outer_name ? interner_add(&accesses->types, names, sizeof(names)) + 1 : 0;
	TRY_ALLOC(accessor->type && (accessor->type_id || !type.outer_name));
	return NULL;
}

static struct error *list_question(struct accesses *accesses, struct accessor *accessor,
				   struct question *question)
{
	const struct frame_key *key = accessor->key.instruction ? instruction_of(accesses, accessor) : NULL;
	const struct frame_key *charged = key ?: &engine_frame(accesses->engine, accessor->key.frame)->key;

	/* The kernel patches its code as it boots, so its file would mislead. */
	if (charged->jit || !charged->object || charged->object->kind != OBJECT_BINARY ||
	    charged->mode != PERF_RECORD_MISC_USER)
		return keep_type(accesses, (struct access_type){ TYPE_NOT_NATIVE }, accessor);
	if (!key)
		return keep_type(accesses, (struct access_type){ TYPE_INEXACT }, accessor);
	*question = (struct question){ key, accessor };
	return NULL;
}

static int compare_questions(const void *left, const void *right)
{
	const struct frame_key *a = ((const struct question *)left)->instruction;
	const struct frame_key *b = ((const struct question *)right)->instruction;

	return COMPARE(a->object->id, b->object->id) ?: COMPARE(a->offset, b->offset);
}

static struct error *answer(struct typist *typist, const struct question *question,
			    const struct question *previous)
{
	struct access_type type;

	if (previous && !compare_questions(previous, question)) {
		question->accessor->type = previous->accessor->type;
		question->accessor->type_id = previous->accessor->type_id;
		return NULL;
	}
	if (!previous || previous->instruction->object != question->instruction->object)
		TRY(open_object(typist, question->instruction->object));
	TRY(infer(typist, question->instruction, &type));
	return keep_type(typist->accesses, type, question->accessor);
}

static void note_undescribed(struct accesses *accesses, const struct question *questions, size_t count)
{
	struct access_summary *summary = &accesses->summary;
	uint64_t sum = 0;

	for (size_t i = 0; i < count; i++) {
		const struct accessor *accessor = questions[i].accessor;

		sum = i && questions[i - 1].instruction->object == questions[i].instruction->object ? sum : 0;
		sum += accessor->type->doubt == TYPE_NO_DEBUG_INFO ? accessor->outside_globals : 0;
		if (sum <= summary->most_undescribed)
			continue;
		summary->most_undescribed = sum;
		snprintf(summary->undescribed_object, sizeof(summary->undescribed_object), "%s",
			 frame_object_name(engine_frame(accesses->engine, accessor->key.instruction - 1)));
	}
}

struct error *accesses_find_types(struct accesses *accesses)
{
	CLEANUP(vector_cleanup) VECTOR(struct question) questions = { 0 };
	CLEANUP(typist_free) struct typist typist = { accesses };

	if (accesses->summary.has_types)
		return NULL;
	accesses->summary.has_types = true;
	vector_for_each(accessor, &accesses->accessors.values) {
		struct question question = { 0 };

		if (accessor->outside_globals)
			TRY(list_question(accesses, accessor, &question));
		TRY_ALLOC(!question.accessor || vector_push(&questions, question));
	}
	vector_sort(&questions, compare_questions);
	vector_for_each(question, &questions)
		TRY(answer(&typist, question, question == questions.items ? NULL : question - 1));
	note_undescribed(accesses, questions.items, questions.count);
	vector_for_each(accessor, &accesses->accessors.values) {
		if (!accessor->type)
			continue;
		accesses->summary.types[accessor->type->doubt] += accessor->outside_globals;
		accesses->summary.in_structs += accessor->type->outer ? accessor->outside_globals : 0;
	}
	return NULL;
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
	CLEANUP(typist_free) struct typist typist = { accesses };

	TRY(open_object(&typist, instruction_of(accesses, accessor)->object));
	*neighbour = verdict_on_member(&typist.reader, accessor->type->outer, offset);
	TRY_ALLOC(!typist.reader.failed);
	return NULL;
}

static struct error *type_of_global(struct accesses *accesses, const struct access *access,
				    struct access_type *type)
{
	CLEANUP(typist_free) struct typist typist = { accesses };
	const struct data_area *area = access_area(accesses, access);
	struct variable variable;

	TRY(data_variable_at(&accesses->areas, area, access->address, &variable));
	if (!variable.type)
		return NULL;
	TRY(open_object(&typist, area->image));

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
