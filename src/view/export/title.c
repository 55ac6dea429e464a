/* What an export is called. */
#include "analysis/stacks/stack_list.h"
#include "base/text.h"
#include "profile/task_names.h"
#include "view/export/export.h"

enum {
	MAX_COMM_LENGTH = 15
};

/* The recorder's options whose value could be the name of a task too. */
static bool takes_a_name(const char *word)
{
	static const char *const options[] = { "-o", "--output", "-u", "--uid", "-G", "--cgroup" };

	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		if (!strcmp(word, options[i]))
			return true;
	return false;
}

/* The command follows "--". Without that, it starts at the first word that a task was named after. */
static size_t start_of_command(const struct dictionary *dictionary)
{
	const char *const *words = dictionary->info.command_line;
	size_t count = dictionary->info.command_line_count;

	for (size_t i = 2; i < count; i++) {
		const char *program = path_last_part(words[i]);

		if (!strcmp(words[i], "--"))
			return i + 1;
		if (*words[i] != '-' && !takes_a_name(words[i - 1]) &&
		    interner_find(&dictionary->comms, program, strnlen(program, MAX_COMM_LENGTH)) != NO_ID)
			return i;
	}
	return count;
}

struct programs {
	struct stack_list list;
	struct task_names names;
	struct interner comms;
	u64_vector samples; /* by comm */
};

static void programs_free(struct programs *programs)
{
	stack_list_free(&programs->list);
	task_names_free(&programs->names);
	interner_free(&programs->comms);
	vector_free(&programs->samples);
}

/* Of those that the filters admit. */
static struct error *append_busiest_program(const struct export_input *input, struct buffer *title)
{
	CLEANUP(programs_free) struct programs programs = { 0 };
	const char *busiest = NULL;
	uint64_t max = 0;

	TRY(stack_list_build(&programs.list, input->admitted));
	TRY(task_names_build(&programs.names, input->profile));
	vector_for_each(stack, &programs.list.stacks) {
		const struct profile_context *context = stack->entry->context;
		const char *comm = task_names_process(&programs.names, context->host, context->pid);

		if (!comm)
			continue;

		uint32_t id = interner_add(&programs.comms, comm, strlen(comm));

		TRY_ALLOC(id != NO_ID && vector_resize(&programs.samples, interner_count(&programs.comms)));
		programs.samples.items[id] += stack->weight.samples;
		if (programs.samples.items[id] > max) {
			max = programs.samples.items[id];
			busiest = comm;
		}
	}
	buffer_string(title, busiest ? busiest : path_last_part(input->profile->dictionary->info.path));
	buffer_string(title, programs.samples.count > 1 ? " and others" : "");
	return NULL;
}

struct error *export_title(const struct export_input *input, struct buffer *title)
{
	const struct dictionary *dictionary = input->profile->dictionary;

	title->size = 0;
	buffer_string(title, input->title ? input->title : "");
	for (size_t i = start_of_command(dictionary);
	     !input->title && i < dictionary->info.command_line_count; i++) {
		const char *word = dictionary->info.command_line[i];

		buffer_printf(title, "%s%s", title->size ? " " : "",
			      title->size && *word != '/' ? word : path_last_part(word));
	}
	if (!title->size && !input->title)
		TRY(append_busiest_program(input, title));
	TRY_ALLOC(!title->failed);
	return NULL;
}
