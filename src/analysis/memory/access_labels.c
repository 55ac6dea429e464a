#include "analysis/memory/access_labels.h"

#include "analysis/memory/access_types.h"

struct variable_memo {
	uint32_t area;
	struct variable variable;
};

/* Has no padding. Only as many keys count as there are labels. */
struct class_key {
	uint64_t area; /* since shared memory has another address in each; and above it the type's id */
	struct label_key keys[MAX_LABELS];
};

struct value_key {
	uint64_t label;
	struct label_key key;
};

struct error *access_labeller_start(struct access_labeller *labeller)
{
	const struct label_list *all = &labeller->profile->labels;
	size_t count = labeller->accesses->accessors.values.count + 1;

	for (size_t i = 0; i < all->count; i++) {
		if (all->items[i]->needs_origins && !labeller->accesses->summary.has_origins)
			return error_with_cure(error_new(ERROR_UNAVAILABLE,
							 "%s does not say where blocks were allocated",
							 engine_metadata(labeller->accesses->engine)->path),
					       "record with `sonde mem --heap -- COMMAND`, where COMMAND is "
					       "linked dynamically");
		if (all->items[i]->identify)
			labeller->labels.items[labeller->labels.count++] = all->items[i];
		labeller->is_by_address |= all->items[i]->is_by_address;
	}
	labeller->memos = calloc(count, sizeof(*labeller->memos));
	labeller->variables = calloc(count, sizeof(*labeller->variables));
	TRY_ALLOC(labeller->memos && labeller->variables);
	return accesses_find_types(labeller->accesses);
}

static struct error *find_variable(struct access_labeller *labeller, const struct access *access,
				   struct data_access *data)
{
	struct variable_memo *memo = &labeller->variables[access->accessor];
	const struct variable *variable = &memo->variable;
	uint64_t offset = access->address - data->area->origin;

	if (memo->area != access->area || offset - variable->start >= variable->size)
		TRY(data_variable_at(&labeller->accesses->areas, data->area, access->address,
				     &memo->variable));
	memo->area = access->area;
	if (variable->name)
		data->variable_start = variable->start;
	if (variable->type)
		data->field_offset =
			data_field_at(variable->type, offset - variable->start, true, NULL).folded_offset;
	return NULL;
}

/* Owners and load addresses differ from run to run, so a variable or a file goes by its offsets. */
static void keep_only_names(struct data_access *data, struct data_area *area)
{
	*area = *data->area;
	data->area = area;
	data->address -= area_has_offsets(area) ? area->origin : 0;
	data->pid = area->pid = area->tid = -1;
	area->origin = 0;
}

static struct error *add_value(struct access_labeller *labeller, struct value_key key,
			       const struct label_input *input)
{
	struct dictionary *dictionary = labeller->profile->dictionary;
	const struct label *label = labeller->labels.items[key.label];
	size_t known = labeller->values.values.count;
	struct label_value *value = map_put(&labeller->values, &key);

	TRY_ALLOC(value);
	if (labeller->values.values.count == known)
		return NULL;
	input->scratch->size = 0;
	*value = label->read(label, input);
	value->detail = labeller->by_name || !value->scope ? 0 : known;
	TRY_ALLOC(!input->scratch->failed && dictionary_keep_text(dictionary, &value->scope) &&
		  dictionary_keep_text(dictionary, &value->text));
	return NULL;
}

static struct error *add_type(struct accesses *accesses, const struct access *access,
			      struct data_access *data)
{
	const struct access_type *type = access_type_of(accesses, access);
	struct struct_place place;

	if (data->type_id) {
		data->outer = type->outer_name;
		data->type = type->type;
		data->field = type->field;
		data->field_offset = type->offset;
	} else if (data->type || data->is_padding) {
		TRY(access_struct_place(accesses, access, &place));
		data->outer = place.type ? place.name : data->type;
	}
	return NULL;
}

static struct error *add_class(struct access_labeller *labeller, const struct access *access,
			       const struct class_key *key, struct data_access data, struct label_input input)
{
	struct data_areas *areas = &labeller->accesses->areas;
	struct named_data folded = { 0 }, exact = { 0 };
	struct data_area area;

	if (data.variable_start != NO_VARIABLE)
		TRY(data_name(areas, data.area, data.address, true, &folded));
	if (folded.field && labeller->is_by_address)
		TRY(data_name(areas, data.area, data.address, false, &exact));
	data.is_padding = folded.is_padding;
	data.variable = folded.variable;
	data.type = folded.type;
	data.field = folded.field;
	data.element = exact.field;
	TRY(add_type(labeller->accesses, access, &data));
	if (labeller->by_name)
		keep_only_names(&data, &area);
	input.access = dictionary_add_access(labeller->profile->dictionary, &data);
	TRY_ALLOC(input.access && vector_push(&labeller->classes.values, input.access));
	for (size_t i = 0; i < labeller->labels.count; i++)
		TRY(add_value(labeller, (struct value_key){ i, key->keys[i] }, &input));
	return NULL;
}

/* memcmp() would load in wider words than the key was just stored in, which stalls. */
static bool is_class(const struct access_labeller *labeller, uint32_t class, const struct class_key *key)
{
	const struct class_key *known = interner_get(&labeller->classes.keys, class).bytes;
	uint64_t difference = known->area ^ key->area;

	for (size_t i = 0; i < labeller->labels.count; i++)
		difference |= (known->keys[i].owner ^ key->keys[i].owner) |
			      (known->keys[i].place ^ key->keys[i].place);
	return !difference;
}

struct error *access_labeller_find_(struct access_labeller *labeller, const struct access *access)
{
	const struct accesses *accesses = labeller->accesses;
	const struct accessor_key *accessor = &accessor_of(accesses, access)->key;
	const struct label_list *labels = &labeller->labels;
	struct data_access data = {
		access_area(accesses, access), access->address, access_physical(access), NO_VARIABLE,
		.pid = accessor->pid,	       accessor->flags, accessor->size,		 accessor->page_bits
	};
	struct label_input input = { engine_metadata(accesses->engine), .scratch = &labeller->scratch,
				     &data };
	struct class_memo *memo = &labeller->memos[access->accessor];
	uint32_t class = memo->class_plus_one - 1;
	struct class_key key;

	if (data.area->image && labels->count)
		TRY(find_variable(labeller, access, &data));
	if (area_is_typed_by_code(data.area))
		data.type_id = accessor_of(accesses, access)->type_id;
	data.is_bare = data.type_id && accessor_of(accesses, access)->type->doubt == TYPE_BARE_POINTER;
	key.area = labels->count || accesses->summary.has_origins
			   ? (uint64_t)data.type_id << 32 | access->area
			   : 0;
	for (size_t i = 0; i < labels->count; i++)
		key.keys[i] = labels->items[i]->identify(labels->items[i], &input);
	if (class == NO_ID || !is_class(labeller, class, &key)) {
		class = interner_add(&labeller->classes.keys, &key,
				     sizeof(key.area) + labels->count * sizeof(*key.keys));
		TRY_ALLOC(class != NO_ID);
		if (class == labeller->classes.values.count)
			TRY(add_class(labeller, access, &key, data, input));
	}
	*memo = (struct class_memo){ access->address, access->physical_page, access->area, class + 1,
				     !labeller->is_by_address && !data.area->image &&
					     data.area->kind != AREA_FILE };
	return NULL;
}

struct error *access_labeller_apply(struct access_labeller *labeller, uint32_t class, uint32_t *set)
{
	const struct profile *profile = labeller->profile;
	const struct class_key *key = interner_get(&labeller->classes.keys, class).bytes;
	uint32_t *known = map_put(&labeller->sets, &(uint64_t){ (uint64_t)*set << 32 | class });

	TRY_ALLOC(known);
	if (!*known) {
		struct label_value values[MAX_LABELS];
		const struct label_value *others =
			*set == NO_ID ? NULL : interner_get(&profile->dictionary->label_sets, *set).bytes;

		for (size_t i = 0, own = 0; i < profile->labels.count; i++) {
			const struct label_value *value = others ? &others[i] : NULL;

			if (profile->labels.items[i]->identify) {
				value = map_get(&labeller->values,
						(&(struct value_key){ own, key->keys[own] }));
				own++;
			}
			values[i] = value ? *value : (struct label_value){ 0 };
		}
		/* The texts are the dictionary's already. */
		*known = interner_add(&profile->dictionary->label_sets, values,
				      profile->labels.count * sizeof(*values)) +
			 1;
		TRY_ALLOC(*known);
	}
	*set = *known - 1;
	return NULL;
}

void access_labeller_free(struct access_labeller *labeller)
{
	free(labeller->memos);
	free(labeller->variables);
	map_free(&labeller->classes);
	map_free(&labeller->values);
	map_free(&labeller->sets);
	buffer_free(&labeller->scratch);
}
