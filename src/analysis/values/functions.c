#include "analysis/values/functions.h"

#include <inttypes.h>

#include "analysis/values/gaps.h"
#include "base/text.h"
#include "format/chunk.h"
#include "image/name_match.h"
#include "image/names.h"

static void append_watch_key(struct buffer *key, const char *path, uint64_t address)
{
	buffer_printf(key, "%" PRIx64 " %s", address, path);
}

static struct error *note_watched(struct value_table *table, struct cursor chunk)
{
	CLEANUP(buffer_free) struct buffer key = { 0 };
	struct cursor fields = chunk;
	uint32_t size = cursor_u32(&fields);

	cursor_bytes(&chunk, size);

	uint16_t role = cursor_u16(&fields), condition = cursor_u16(&fields);
	const char *name = cursor_string(&chunk);
	const char *path = cursor_string(&chunk);
	bool is_in_binary = *path;

	uint64_t address = cursor_u64(&fields);
	uint64_t entry = role == WATCHED_STACK_CHECK ? cursor_u64(&fields) : address;

	append_watch_key(&key, path, address);
	if (chunk.overrun || fields.overrun)
		return NULL;

	struct watched_place *known = key.failed ? NULL : map_put_bytes(&table->watched, key.bytes, key.size);

	name = arena_string(&table->arena, name);
	TRY_ALLOC(known);
	TRY_ALLOC(name);
	if (known->name && is_in_binary && strcmp(known->name, name) != 0 && role == WATCHED_ENTRY) {
		TRY_ALLOC(vector_push(&table->aliases, (struct watched_alias){ name, known->name }));
		return NULL;
	}
	*known = (struct watched_place){ known->name && is_in_binary ? known->name : name, role, condition,
					 address - entry };
	return NULL;
}

struct error *value_table_watched(struct value_table *table, const struct value_point *point,
				  struct watched_place *place)
{
	CLEANUP(buffer_free) struct buffer key = { 0 };

	append_watch_key(&key, point->binary && point->object ? point->object->identity.path : "",
			 point->address.value);
	TRY_ALLOC(!key.failed);

	uint32_t id = interner_find(&table->watched.keys, key.bytes, key.size);

	*place = id == NO_ID ? (struct watched_place){ 0 } : table->watched.values.items[id];
	return NULL;
}

static struct error *note_request(struct value_table *table, struct cursor chunk)
{
	uint32_t max_string = cursor_u32(&chunk), count = cursor_u32(&chunk);
	bool with_members = cursor_u32(&chunk);
	const char **texts = arena_zero(&table->arena, MAX_EXPRESSIONS, sizeof(*texts));

	TRY_ALLOC(texts);
	if (count > MAX_EXPRESSIONS || max_string > CAPTURE_MAX_STRING)
		return NULL;
	for (uint32_t i = 0; i < count; i++) {
		texts[i] = arena_string(&table->arena, cursor_string(&chunk));
		TRY_ALLOC(texts[i]);
	}
	/* Copies of a function share their histograms, so all their plans must be for one request. */
	if (!chunk.overrun && !table->functions.values.count)
		table->request = (struct capture_request){ texts, count, max_string, with_members };
	return NULL;
}

struct error *value_table_note(struct value_table *table, const struct record *record, struct values *values)
{
	struct chunk chunk;

	if (!chunk_read(record, &chunk) || chunk.version != WATCH_VERSION)
		return NULL;
	if (chunk.kind == CHUNK_WATCHED_FUNCTION) {
		values->counts_calls = false;
		return note_watched(table, chunk.payload);
	}
	if (chunk.kind == CHUNK_CAPTURE_REQUEST)
		return note_request(table, chunk.payload);
	if (chunk.kind != CHUNK_WATCH_END)
		return NULL;

	uint32_t coverage = cursor_u32(&chunk.payload);

	cursor_u32(&chunk.payload);
	values->lost = cursor_u64(&chunk.payload);
	values->counts_calls = coverage == WATCH_UNLIMITED || coverage == WATCH_EVERY_CALL;
	values->is_exact = coverage == WATCH_EVERY_CALL && !values->lost;
	return NULL;
}

/* Names a zeroed parameter after a value of a plan. */
static struct error *name_parameter(struct value_table *table, const struct call_value *value,
				    struct value_parameter *parameter)
{
	parameter->name = value->name;
	parameter->type = value->type;
	parameter->is_hidden = value->is_implied;
	if (!value->has_contents)
		return NULL;
	parameter->contents = arena_copy(&table->arena, parameter, sizeof(*parameter));
	TRY_ALLOC(parameter->contents);
	return NULL;
}

static struct error *add_parameters(struct value_table *table, struct value_function *function)
{
	/* rax, rbx, rcx, rdi, rsi and r8 to r11 */
	static const uint8_t go_registers[] = { 0, 3, 2, 5, 4, 8, 9, 10, 11 };
	const struct frame_convention *convention = frame_convention(table->arch);
	const struct routine *routine = function->routine;
	bool is_go = function->language == LANG_GO && table->arch == ARCH_X86_64;

	function->parameter_count = function->plan ? function->plan->at_entry.count
				    : routine	   ? routine->parameter_count
						   : 0;
	if (function->shows_registers && convention) {
		function->registers = is_go ? go_registers : convention->arguments;
		function->parameter_count = is_go ? ARRAY_SIZE(go_registers) : convention->argument_count;
	}
	function->parameters = arena_zero(&table->arena,
					  function->parameter_count +
						  (function->plan ? function->plan->at_exit.count : 0) + 1,
					  sizeof(*function->parameters));
	TRY_ALLOC(function->parameters);
	for (uint32_t i = 0; i < function->parameter_count; i++) {
		struct value_parameter *parameter = &function->parameters[i];

		if (function->plan) {
			TRY(name_parameter(table, &function->plan->at_entry.items[i], parameter));
		} else if (routine) {
			parameter->name =
				routine->parameters[i].name ?: arena_printf(&table->arena, "#%u", i + 1);
			parameter->type = routine->parameters[i].type;
		} else {
			const char *name = arch_register_name(
				table->arch, convention->perf_register[function->registers[i]]);

			parameter->name = table->arch == ARCH_X86_64 && name[0] != 'r'
						  ? arena_printf(&table->arena, "r%s", name)
						  : name;
			parameter->type = &value_register_type;
		}
		TRY_ALLOC(parameter->name);
	}
	if (!table->has_returns || !function->is_entry)
		return NULL;
	function->result_count = function->plan ? function->plan->at_exit.count : !routine;
	if (!routine)
		*value_results(function) = (struct value_parameter){ "result", &value_register_type };
	for (uint32_t i = 0; function->plan && i < function->result_count; i++)
		TRY(name_parameter(table, &function->plan->at_exit.items[i], &value_results(function)[i]));
	return NULL;
}

static struct error *make(struct value_table *table, const struct value_function *wanted,
			  struct value_function **made)
{
	*made = arena_copy(&table->arena, wanted, sizeof(*wanted));
	TRY_ALLOC(*made);

	struct error *error = add_parameters(table, *made);

	if (error)
		*made = NULL;
	return error;
}

static void append_planned(struct buffer *key, const struct call_values *values)
{
	for (const struct call_value *value = values->items; value < values->items + values->count; value++)
		buffer_printf(key, "%c%s %d %" PRIu64 " %d %d", 0, value->type->name, value->type->kind,
			      value->type->size, value->has_contents, value->is_described);
}

/* Copies share their histograms only if they agree on how each value is to be read. */
static void append_key(struct buffer *key, const struct object *object, const struct value_function *function)
{
	const struct routine *routine = function->routine;

	buffer_printf(key, "%d %d %d %s", object ? (int)object->id : -1, function->is_entry,
		      function->shows_registers, function->symbol);
	if (!routine)
		return;
	buffer_printf(key, "%c%u", 0, routine->line);
	for (uint32_t i = 0; i < routine->parameter_count; i++) {
		const struct data_type *type = routine->parameters[i].type;

		buffer_printf(key, "%c%s %d %" PRIu64 " %x", 0, type->name, type->kind, type->size,
			      value_shown_bytes(type));
	}
	if (function->plan) {
		append_planned(key, &function->plan->at_entry);
		append_planned(key, &function->plan->at_exit);
	}
}

static struct error *use_watched_name(struct value_table *table, const struct value_point *point,
				      struct value_function *function)
{
	struct watched_place place;

	TRY(value_table_watched(table, point, &place));

	const char *name = place.name;

	/* A JIT may have put another function in the place. */
	if (name && !point->binary && point->is_named && !name_has_word(point->symbol, name))
		return NULL;
	function->is_entry |= name != NULL;
	function->has_rounds = place.role == WATCHED_LOOP_HEAD;
	if (name && strcmp(name, function->symbol) != 0) {
		function->implementation =
			point->is_named && !point->function_start ? function->symbol : NULL;
		function->function_start = 0;
		function->symbol = name;
	}
	return NULL;
}

struct error *value_table_find(struct value_table *table, const struct value_point *point, bool is_breakpoint,
			       struct point_scope *scope)
{
	const struct routine *routine = scope->routine;
	struct value_function wanted = { point->symbol, point->object ? point->object->name : UNKNOWN_NAME,
					 .language = point->language,
					 .is_entry = is_breakpoint && point->is_entry,
					 .function_start = point->function_start };
	CLEANUP(buffer_free) struct buffer key = { 0 };

	/* A clone goes by its function's name, but where there is no linkage name the symbol says more. */
	if (routine && routine->name &&
	    (routine->host || text_starts_with(point->symbol, routine->name) || routine->name[0] == '_'))
		wanted.symbol = value_shown_name(table->points, point->binary->image, routine->name);
	TRY_ALLOC(wanted.symbol);
	if (is_breakpoint)
		TRY(use_watched_name(table, point, &wanted));
	if (routine && (routine->is_described || routine->host) && !table->shows_registers)
		wanted.routine = routine;
	if (wanted.is_entry && point->binary && !table->shows_registers &&
	    (point->is_entry || !wanted.routine))
		TRY(call_plan_make(point->binary->image, point->is_entry ? point->body : NULL, wanted.symbol,
				   &table->request, &table->arena, &scope->plan));
	wanted.plan = scope->plan;
	wanted.routine = scope->plan ? scope->plan->routine : wanted.routine;
	wanted.shows_registers = !wanted.routine && (table->shows_registers || wanted.is_entry);
	append_key(&key, point->object, &wanted);

	struct value_function **known =
		key.failed ? NULL : map_put_bytes(&table->functions, key.bytes, key.size);

	TRY_ALLOC(known);
	if (!*known) {
		CLEANUP(buffer_free) struct buffer why = { 0 };

		if (!wanted.routine && !wanted.shows_registers) {
			value_explain_no_parameters(point, &why);
			wanted.no_parameters = arena_string(&table->arena, buffer_text(&why));
			TRY_ALLOC(!why.failed && wanted.no_parameters);
		}
		TRY(make(table, &wanted, known));
	}
	scope->function = *known;
	return NULL;
}

static struct error *make_like(struct value_table *table, const struct value_function *function,
			       const char *symbol, const char *object, struct value_function **made)
{
	return make(table,
		    &(struct value_function){ symbol, object, .routine = function->routine,
					      .plan = function->plan, .language = function->language,
					      .is_entry = function->is_entry,
					      .shows_registers = function->shows_registers },
		    made);
}

struct error *value_table_part(struct value_table *table, const struct value_function *function,
			       struct value_function **part)
{
	TRY(make_like(table, function, function->symbol, function->object, part));
	TRY_ALLOC(vector_push(&table->parts, *part));
	return NULL;
}

struct error *value_table_caller(struct value_table *table, struct value_function *function,
				 const char *symbol, const struct object *object,
				 struct value_function **share)
{
	CLEANUP(buffer_free) struct buffer key = { 0 };

	buffer_append(&key, &function, sizeof(function));
	buffer_append(&key, &object, sizeof(object));
	buffer_string(&key, symbol);

	struct value_function **known =
		key.failed ? NULL : map_put_bytes(&table->callers, key.bytes, key.size);

	TRY_ALLOC(known);
	if (!*known) {
		TRY(make_like(table, function, symbol, object ? object->name : UNKNOWN_NAME, known));
		TRY_ALLOC(vector_push(&function->callers, *known));
	}
	*share = *known;
	return NULL;
}

struct error *value_table_callers(struct value_table *table, struct value_function *function,
				  name_stack names, struct value_function **share)
{
	CLEANUP(buffer_free) struct buffer chain = { 0 };

	vector_for_each(name, &names)
		buffer_printf(&chain, "%s%s", chain.size ? " <- " : "", *name);

	const char *symbol = buffer_text(&chain);

	TRY_ALLOC(!chain.failed);
	TRY(value_table_caller(table, function, symbol, NULL, share));
	if ((*share)->stack.count)
		return NULL;
	(*share)->symbol = arena_string(&table->arena, symbol);
	names.items = arena_copy(&table->arena, names.items, names.count * sizeof(*names.items));
	TRY_ALLOC((*share)->symbol && names.items);
	(*share)->stack = names;
	return NULL;
}

static int by_samples(const void *left, const void *right)
{
	const struct value_function *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(b->samples, a->samples) ?: strcmp(a->symbol, b->symbol) ?: strcmp(a->object, b->object)
		?: COMPARE(a->last_sample, b->last_sample);
}

static int by_count(const void *left, const void *right)
{
	const struct value_region *a = left, *b = right;

	return COMPARE(b->count, a->count) ?: strcmp(a->name, b->name);
}

static struct error *finish(const struct value_table *table, value_functions *functions)
{
	vector_sort(functions, by_samples);
	vector_for_each(function, functions) {
		for (uint32_t i = 0; i < value_column_count(*function); i++) {
			struct value_parameter *parameter = &(*function)->parameters[i];

			TRY(value_histogram_finish(&parameter->histogram, parameter->type));
			TRY(parameter->contents
				    ? value_histogram_finish(&parameter->contents->histogram, parameter->type)
				    : NULL);
			vector_sort(&parameter->regions, by_count);
		}
		TRY(value_timing_finish(*function, table->max_listed));
		TRY(finish(table, &(*function)->callers));
	}
	return NULL;
}

static struct value_function *find_symbol(const value_functions *functions, const char *symbol)
{
	vector_for_each(function, functions)
		if (!strcmp((*function)->symbol, symbol))
			return *function;
	return NULL;
}

/* Sets the point's object and binary, and the routine that starts there, as far as they are found. */
static struct error *find_entry(struct value_table *table, const char *path, struct value_point *point)
{
	const struct timeline *timeline = engine_timeline(table->points->engine);
	bool is_unbound = false; /* an IFUNC, whose resolver has other parameters */

	for (uint32_t id = 0; *path && !point->binary && id < timeline_object_count(timeline); id++) {
		const struct object *object = timeline_object(timeline, id);

		if (object->kind != OBJECT_BINARY || strcmp(object->identity.path, path) != 0)
			continue;
		point->object = object;
		TRY(value_binary_of(table->points, object, &point->binary));
	}
	if (point->binary)
		TRY(image_is_resolver(point->binary->image, point->address, &is_unbound));
	if (point->binary && !is_unbound)
		TRY(value_body_at(table->points, point->binary, point->address, &point->body));
	point->language = point->binary ? image_language(point->binary->image) : LANG_UNKNOWN;
	point->routine = point->body ? point->body->routine : NULL;
	return NULL;
}

/* That a function was never called is an answer too. */
static struct error *add_uncalled(struct value_table *table, value_functions *functions)
{
	for (uint32_t id = 0; id < table->watched.values.count; id++) {
		const struct watched_place *place = &table->watched.values.items[id];
		char *path;
		struct value_point point = {
			.address = { strtoull(interner_get(&table->watched.keys, id).bytes, &path, 16) },
			.symbol = place->name,
			.is_entry = true
		};

		if (place->role > WATCHED_LOOP_HEAD || find_symbol(functions, place->name))
			continue;
		TRY(find_entry(table, path + 1, &point));

		struct point_scope scope = { point.routine };
		struct frame frame = { .key.object = point.object };

		if (!filter_admits_frame(table->symbols, &frame, place->name) ||
		    !filter_admits_frame(engine_filter(table->points->engine), &frame, place->name))
			continue;
		TRY(value_table_find(table, &point, true, &scope));
		scope.function->has_rounds = false;
		TRY_ALLOC(vector_push(functions, scope.function));
	}
	return NULL;
}

/* A copy owns nothing: it shares the finished histograms and timing. */
static struct error *add_aliases(struct value_table *table, value_functions *functions)
{
	vector_for_each(alias, &table->aliases) {
		const struct value_function *first = find_symbol(functions, alias->first);

		if (!first || find_symbol(functions, alias->name))
			continue;

		struct value_function *copy = arena_copy(&table->arena, first, sizeof(*first));

		TRY_ALLOC(copy && vector_push(functions, copy));
		copy->symbol = alias->name;
		notes_add(engine_notes(table->points->engine),
			  "%s and %s are the same code, so each is shown with the calls of both",
			  alias->first, alias->name);
	}
	return NULL;
}

struct error *value_table_finish(struct value_table *table, value_functions *functions)
{
	vector_for_each(function, &table->functions.values)
		if ((*function)->samples || (*function)->is_timed)
			TRY_ALLOC(vector_push(functions, *function));
	TRY(finish(table, &table->parts));
	return finish(table, functions);
}

struct error *value_table_add_names(struct value_table *table, value_functions *functions)
{
	TRY(add_aliases(table, functions));
	TRY(add_uncalled(table, functions));
	TRY(add_aliases(table, functions));
	vector_sort(functions, by_samples);
	return NULL;
}

static void function_free(struct value_function *function)
{
	if (!function)
		return;
	value_timing_free(&function->timing);
	for (uint32_t i = 0; i < value_column_count(function); i++) {
		value_histogram_free(&function->parameters[i].histogram);
		vector_free(&function->parameters[i].regions);
		if (function->parameters[i].contents)
			value_histogram_free(&function->parameters[i].contents->histogram);
	}
	vector_free(&function->callers);
}

void value_table_free(struct value_table *table)
{
	vector_for_each(function, &table->functions.values)
		function_free(*function);
	vector_for_each(function, &table->callers.values)
		function_free(*function);
	vector_for_each(function, &table->parts)
		function_free(*function);
	vector_free(&table->parts);
	map_free(&table->functions);
	map_free(&table->callers);
	map_free(&table->watched);
	vector_free(&table->aliases);
	arena_free(&table->arena);
}
