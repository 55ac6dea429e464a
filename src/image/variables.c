#include "image/variables.h"

#include "image/dwarf/companions.h"
#include "image/dwarf/types.h"
#include "image/names.h"

/* Has no padding, so that it can be interned. */
struct variable_key {
	uint64_t address;
	uint64_t is_thread_local;
};

/* Nothing in DWARF indexes data by address, so units are read in turn until the variable turns up. */
struct variable_index {
	struct dwarf_file *file; /* or NULL */
	struct dwarf_types types;
	MAP(struct dwarf_place) places; /* by struct variable_key */
	size_t units_read;
	VECTOR(struct dwarf_file *) split_files;
	struct elf_symbols thread_symbols;
};

bool image_layout(const struct image *image, struct runtime_address start, struct file_offset offset,
		  uint64_t size, struct image_layout *layout)
{
	uint64_t lowest = UINT64_MAX, highest = 0, bias;

	if (!image_bias_of(image, start, size, offset, &bias))
		return false;
	vector_for_each(segment, &image->file->segments) {
		if (segment->type != PT_LOAD)
			continue;
		lowest = min_u64(lowest, segment->address);
		highest = max_u64(highest, segment->address + segment->memory_size);
	}
	*layout = (struct image_layout){ bias, lowest + bias, highest + bias };
	return true;
}

/* An empty one if the file has none. */
static struct elf_segment thread_segment(const struct elf_file *file)
{
	if (file)
		vector_for_each(segment, &file->segments)
			if (segment->type == PT_TLS)
				return *segment;
	return (struct elf_segment){ 0 };
}

/* False unless the location is one fixed address, or one offset in the thread's block. */
static bool read_location(const struct dwarf_unit *unit, struct dwarf_value location,
			  struct variable_key *key)
{
	if (location.form != DW_FORM_block)
		return false;

	struct cursor expression = cursor_over(location.block, location.size, unit->file->elf->swapped);
	uint8_t operation = cursor_u8(&expression);

	if (operation == DW_OP_addr)
		key->address = dwarf_number(&expression, unit->encoding.address_size);
	else if (operation == DW_OP_const4u || operation == DW_OP_const8u)
		key->address = dwarf_number(&expression, operation == DW_OP_const4u ? 4 : 8);
	else if (operation == DW_OP_addrx || operation == DW_OP_GNU_addr_index || operation == DW_OP_constx ||
		 operation == DW_OP_GNU_const_index)
		key->address = dwarf_indexed_address(unit, cursor_uleb128(&expression));
	else
		return false;
	if (expression.left > 1 && *expression.at == DW_OP_plus_uconst) {
		cursor_u8(&expression);
		key->address += cursor_uleb128(&expression);
	}
	key->is_thread_local = expression.left;
	if (key->is_thread_local)
		operation = cursor_u8(&expression);
	return !expression.overrun && !expression.left &&
	       (!key->is_thread_local || operation == DW_OP_form_tls_address ||
		operation == DW_OP_GNU_push_tls_address);
}

static struct error *index_unit(const struct image *image, struct variable_index *index,
				struct dwarf_unit *unit)
{
	struct dwarf_entry entry;
	struct variable_key key;
	struct elf_segment block = thread_segment(image->file);

	TRY_ALLOC(vector_reserve(&index->split_files, index->split_files.count + 1));
	if (unit && unit->split_name && (unit = dwarf_open_split(image, unit)))
		index->split_files.items[index->split_files.count++] = unit->file;
	if (!unit)
		return NULL;

	struct cursor cursor = dwarf_unit_bytes(unit, unit->root);

	for (uint64_t offset = unit->root;
	     dwarf_spend(unit->file->context, 1) && dwarf_next_entry(unit, &cursor, &entry);
	     offset = unit->end - cursor.left) {
		if (entry.tag != DW_TAG_variable ||
		    !read_location(unit, dwarf_get(&entry, ATTRIBUTE_LOCATION), &key))
			continue;
		/* In a split unit GCC gives the address of the variable's initial value. */
		if (key.is_thread_local && key.address >= max_u64(block.memory_size, block.address))
			key.address -= block.address;

		struct dwarf_place *place = map_put(&index->places, &key);

		TRY_ALLOC(place);
		if (!place->unit)
			*place = (struct dwarf_place){ unit, offset };
	}
	return NULL;
}

static struct error *open_index(struct image *image)
{
	if (image->variable_index)
		return NULL;

	struct variable_index *index = image->variable_index = calloc(1, sizeof(*index));

	TRY_ALLOC(index);
	TRY(image_dwarf_file(image, &index->file));
	index->types.context = index->file ? index->file->context : NULL;
	return NULL;
}

static struct error *add_type(struct image *image, struct variable_key key, struct variable *variable)
{
	TRY(open_index(image));

	struct variable_index *index = image->variable_index;
	const struct dwarf_place *place;
	uint64_t start;

	if (!index->file)
		return NULL;
	while (!(place = map_get(&index->places, &key)) &&
	       dwarf_unit_start(index->file, index->units_read, &start)) {
		index->units_read++;
		TRY(index_unit(image, index, dwarf_unit_at(index->file, start)));
	}
	if (place) {
		variable->type = dwarf_type(&index->types, dwarf_type_of(*place));
		variable->source_name = dwarf_inherited_string(*place, ATTRIBUTE_NAME);
	}
	TRY_ALLOC(!index->file->context->out_of_memory);
	return NULL;
}

struct error *image_variable_at(struct image *image, struct elf_address address, struct variable *variable)
{
	const struct image_symbol *symbol;

	*variable = (struct variable){ 0 };
	TRY(image_find_variable(image, address, &symbol));
	if (!symbol)
		return NULL;
	*variable = (struct variable){ symbol->name, symbol->start, symbol->end - symbol->start };
	return add_type(image, (struct variable_key){ symbol->start - image->bias }, variable);
}

struct error *image_thread_variable_at(struct image *image, uint64_t offset, struct variable *variable)
{
	const struct image_symbol *symbol;

	*variable = (struct variable){ 0 };
	if (!image->file)
		return NULL;
	TRY(open_index(image));

	struct elf_symbols *symbols = &image->variable_index->thread_symbols;
	struct elf_segment block = thread_segment(image->file);
	uint64_t block_size =
		align_up(block.address + block.memory_size, max_u64(block.alignment, 1)) - block.address;

	symbols->of_threads = true;
	if (!symbols->of_data)
		TRY(image_load_variables(image, symbols));
	TRY(symbol_table_find(&symbols->table, offset + block_size, &symbol));
	if (!symbol)
		return NULL;
	*variable =
		(struct variable){ symbol->name, symbol->start - block_size, symbol->end - symbol->start };
	return add_type(image, (struct variable_key){ symbol->start, true }, variable);
}

void variable_index_free(struct variable_index *index)
{
	if (!index)
		return;
	vector_for_each(file, &index->split_files)
		dwarf_close_companion(*file);
	vector_free(&index->split_files);
	dwarf_types_free(&index->types);
	map_free(&index->places);
	symbol_table_free(&index->thread_symbols.table);
	free(index);
}
