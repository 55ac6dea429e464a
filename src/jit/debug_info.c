/* One DWARF 4 unit: a function for each symbol, and under those the tree of inlined calls. */
#include "jit/arguments.h"
#include "jit/image.h"

enum {
	TAG_COMPILE_UNIT = 0x11,
	TAG_INLINED_SUBROUTINE = 0x1d,
	TAG_SUBPROGRAM = 0x2e,
	AT_NAME = 0x03,
	AT_STMT_LIST = 0x10,
	AT_LOW_PC = 0x11,
	AT_HIGH_PC = 0x12,
	AT_LANGUAGE = 0x13,
	AT_INLINE = 0x20,
	AT_ABSTRACT_ORIGIN = 0x31,
	AT_EXTERNAL = 0x3f,
	AT_RANGES = 0x55,
	AT_CALL_FILE = 0x58,
	AT_CALL_LINE = 0x59,
	FORM_ADDR = 0x01,
	FORM_DATA2 = 0x05,
	FORM_DATA4 = 0x06,
	FORM_STRING = 0x08,
	FORM_DATA1 = 0x0b,
	FORM_UDATA = 0x0f,
	FORM_REF4 = 0x13,
	FORM_SEC_OFFSET = 0x17,
	FORM_FLAG_PRESENT = 0x19,
	LANGUAGE_ASSEMBLY = 0x8001
};

enum abbreviation {
	END_OF_CHILDREN,
	UNIT,
	FUNCTION,
	CALLED_FUNCTION,
	CALL
};

/* clang-format off */
static const uint8_t abbreviations[] = {
	UNIT, TAG_COMPILE_UNIT, true,
		AT_NAME, FORM_STRING, AT_LOW_PC, FORM_ADDR, AT_HIGH_PC, FORM_DATA4,
		AT_STMT_LIST, FORM_SEC_OFFSET, AT_LANGUAGE, FORM_DATA2, 0, 0,
	FUNCTION, TAG_SUBPROGRAM, true,
		AT_NAME, FORM_STRING, AT_LOW_PC, FORM_ADDR, AT_HIGH_PC, FORM_DATA4,
		AT_EXTERNAL, FORM_FLAG_PRESENT, 0, 0,
	CALLED_FUNCTION, TAG_SUBPROGRAM, false,
		AT_NAME, FORM_STRING, AT_INLINE, FORM_DATA1, 0, 0,
	CALL, TAG_INLINED_SUBROUTINE, true,
		AT_ABSTRACT_ORIGIN, FORM_REF4, AT_RANGES, FORM_SEC_OFFSET,
		AT_CALL_FILE, FORM_UDATA, AT_CALL_LINE, FORM_UDATA, 0, 0,
	0
};
/* clang-format on */

/* Code that belongs to an inlined call. Runs are numbered from 1. */
struct run {
	uint32_t start, end, next;
};

/* Numbered as the calls are; 0 is the root, and as a link it means none. */
struct node {
	uint32_t first_run, last_run;
	uint32_t first_child, next_sibling;
	uint32_t ranges, origin; /* offsets in .debug_ranges and in the unit */
	bool written;
};

struct tree {
	struct new_image *image;
	struct node *nodes;
	uint32_t *call_files;
	struct bytes runs;
};

static struct run *run_at(const struct tree *tree, uint32_t number)
{
	return (struct run *)tree->runs.start + number - 1;
}

static bool add_run(struct tree *tree, struct node *node, uint32_t start, uint32_t end)
{
	struct run run = { start, end };

	if (node->last_run && run_at(tree, node->last_run)->end == start) {
		run_at(tree, node->last_run)->end = end;
		return true;
	}
	put_bytes(&tree->runs, &run, sizeof(run));
	if (tree->runs.failed)
		return false;

	uint32_t number = tree->runs.size / sizeof(run);

	*(node->last_run ? &run_at(tree, node->last_run)->next : &node->first_run) = number;
	node->last_run = number;
	return true;
}

/* Calls without code stay out of the tree. */
static bool grow_tree(struct tree *tree)
{
	const struct sonde_jit_code *code = &tree->image->code;

	for (size_t i = 0; i < code->line_count; i++) {
		uint32_t start = code->lines[i].offset, end = line_end(code, i);

		for (uint32_t call = code->lines[i].call; call && start < end;
		     call = code->calls[call - 1].caller)
			if (!add_run(tree, &tree->nodes[call], start, end))
				return false;
	}
	for (uint32_t call = code->call_count; call; call--) {
		struct node *caller = &tree->nodes[code->calls[call - 1].caller];

		if (!tree->nodes[call].first_run)
			continue;
		tree->nodes[call].next_sibling = caller->first_child;
		caller->first_child = call;
	}
	return true;
}

static void put_ranges(struct tree *tree)
{
	struct new_image *image = tree->image;
	size_t start = image->out.size;

	for (size_t call = 1; call <= image->code.call_count; call++) {
		struct node *node = &tree->nodes[call];

		node->ranges = image->out.size - start;
		for (uint32_t run = node->first_run; run; run = run_at(tree, run)->next) {
			put_word(image, run_at(tree, run)->start);
			put_word(image, run_at(tree, run)->end);
		}
		if (node->first_run)
			put_zeros(&image->out, 2UL * image->word);
	}
	end_section(image, SECTION_DEBUG_RANGES, start);
}

/* Walks without recursion, since the depth is the caller's choice. */
static void put_calls(struct tree *tree, uint32_t top)
{
	const struct sonde_jit_inlined_call *calls = tree->image->code.calls;
	struct bytes *out = &tree->image->out;

	for (uint32_t call = top;;) {
		put_number(out, CALL, 1);
		put_number(out, tree->nodes[call].origin, 4);
		put_number(out, tree->nodes[call].ranges, 4);
		put_uleb128(out, tree->call_files[call - 1]);
		put_uleb128(out, calls[call - 1].line);
		if (tree->nodes[call].first_child) {
			call = tree->nodes[call].first_child;
			continue;
		}
		for (;; call = calls[call - 1].caller) {
			put_number(out, END_OF_CHILDREN, 1);
			if (call == top)
				return;
			if (tree->nodes[call].next_sibling)
				break;
		}
		call = tree->nodes[call].next_sibling;
	}
}

static void begin_scope(struct new_image *image, enum abbreviation kind, const char *name, uint32_t offset,
			uint32_t size)
{
	put_number(&image->out, kind, 1);
	put_string(&image->out, name);
	put_word(image, image->address + offset);
	put_number(&image->out, size, 4);
}

static void put_function(struct tree *tree, const struct sonde_elf_symbol *symbol)
{
	begin_scope(tree->image, FUNCTION, symbol->name, symbol->offset, symbol->size);
	for (uint32_t call = tree->nodes[0].first_child; call; call = tree->nodes[call].next_sibling) {
		struct node *node = &tree->nodes[call];

		if (node->written || run_at(tree, node->first_run)->start - symbol->offset >= symbol->size)
			continue;
		put_calls(tree, call);
		node->written = true;
	}
	put_number(&tree->image->out, END_OF_CHILDREN, 1);
}

static void put_unit(struct tree *tree)
{
	struct new_image *image = tree->image;
	const struct sonde_jit_code *code = &image->code;
	struct bytes *out = &image->out;
	size_t unit = begin_length(out);

	put_number(out, 4, 2);
	put_number(out, 0, 4); /* where its abbreviations are */
	put_number(out, image->word, 1);
	begin_scope(image, UNIT, code->lines[0].file, 0, code->code_size);
	put_number(out, 0, 4); /* where its lines are */
	/* binutils believes the names of inlined functions only in a language without mangling. */
	put_number(out, LANGUAGE_ASSEMBLY, 2);
	for (size_t call = 1; call <= code->call_count; call++) {
		tree->nodes[call].origin = out->size - unit;
		put_number(out, CALLED_FUNCTION, 1);
		put_string(out, code->calls[call - 1].name);
		put_number(out, true, 1);
	}
	for (size_t i = 0; i < image->options.symbol_count; i++)
		if (image->options.symbols[i].size)
			put_function(tree, &image->options.symbols[i]);
	put_number(out, END_OF_CHILDREN, 1);
	end_length(out, unit);
	end_section(image, SECTION_DEBUG_INFO, unit);
}

/* elfutils finds a unit by address in no other way. */
static void put_aranges(struct new_image *image)
{
	struct bytes *out = &image->out;
	size_t unit = begin_length(out);

	put_number(out, 2, 2);
	put_number(out, 0, 4);
	put_number(out, image->word, 1);
	put_padding(out, unit, 16);
	put_word(image, image->address);
	put_word(image, image->code.code_size);
	put_zeros(out, 2UL * image->word);
	end_length(out, unit);
	end_section(image, SECTION_DEBUG_ARANGES, unit);
}

bool sonde_put_dwarf(struct new_image *image)
{
	CLEANUP(free_pointer) struct node *nodes = calloc(image->code.call_count + 1, sizeof(*nodes));
	CLEANUP(free_pointer) uint32_t *call_files = calloc(image->code.call_count + 1, sizeof(*call_files));
	struct tree tree = { image, nodes, call_files };
	bool done = nodes && call_files && grow_tree(&tree) && sonde_put_debug_line(image, call_files);

	if (done) {
		put_ranges(&tree);
		put_unit(&tree);
		put_bytes(&image->out, abbreviations, sizeof(abbreviations));
		end_section(image, SECTION_DEBUG_ABBREV, image->out.size - sizeof(abbreviations));
		put_aranges(image);
	}
	bytes_free(&tree.runs);
	return done;
}
