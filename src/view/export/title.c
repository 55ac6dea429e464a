/* What an export is called. */
#include "analysis/hotspots/task_names.h"
#include "base/text.h"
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
static size_t start_of_command(const struct engine *engine)
{
	const char *const *words = engine->metadata->command_line.items;
	size_t count = engine->metadata->command_line.count;

	for (size_t i = 2; i < count; i++) {
		const char *program = path_last_part(words[i]);

		if (!strcmp(words[i], "--"))
			return i + 1;
		if (*words[i] != '-' && !takes_a_name(words[i - 1]) &&
		    timeline_has_comm(engine->timeline, program, strnlen(program, MAX_COMM_LENGTH)))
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

	TRY(stack_list_build(&programs.list, input->engine, input->profile));
	TRY(task_names_build(&programs.names, input->engine, input->profile));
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
	buffer_string(title, busiest ? busiest : path_last_part(input->engine->metadata->path));
	buffer_string(title, programs.samples.count > 1 ? " and others" : "");
	return NULL;
}

struct error *export_title(const struct export_input *input, struct buffer *title)
{
	const struct metadata *metadata = input->engine->metadata;

	title->size = 0;
	buffer_string(title, input->title ? input->title : "");
	for (size_t i = start_of_command(input->engine); !input->title && i < metadata->command_line.count;
	     i++) {
		const char *word = metadata->command_line.items[i];

		buffer_printf(title, "%s%s", title->size ? " " : "",
			      title->size && *word != '/' ? word : path_last_part(word));
	}
	if (!title->size && !input->title)
		TRY(append_busiest_program(input, title));
	TRY_ALLOC(!title->failed);
	return NULL;
}
