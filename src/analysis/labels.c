#include "analysis/labels.h"

enum {
	RECENT_LABELS = 4096
};

struct recent_label {
	struct label given;
	uint32_t id_plus_one;
};

/* One stored copy for each text, so that pointers can be compared. Keeps NULL. */
static const char *labels_text(struct labels *labels, const char *text, bool *failed)
{
	if (!text)
		return NULL;

	/* Names can be long, and most come many times from the same address. */
	const char **known = map_put(&labels->texts_by_address, &text);

	if (known && !*known)
		*known = interner_text(&labels->texts, text, strlen(text));
	*failed |= !known || !*known;
	return known ? *known : NULL;
}

static char mode_letter(uint16_t mode)
{
	switch (mode) {
	case PERF_RECORD_MISC_KERNEL:
		return 'k';
	case PERF_RECORD_MISC_USER:
		return '.';
	case PERF_RECORD_MISC_GUEST_KERNEL:
		return 'g';
	case PERF_RECORD_MISC_GUEST_USER:
		return 'u';
	default:
		return 'H';
	}
}

/* Its texts are still the frame's own. Most frames repeat a recent one's, and then need no lookup. */
static uint32_t add_label(struct labels *labels, const struct label *given)
{
	if (!labels->recent.count && !vector_resize(&labels->recent, RECENT_LABELS))
		return NO_ID;

	struct recent_label *recent =
		&labels->recent.items[hash_bytes(given, sizeof(*given)) % RECENT_LABELS];
	struct label label = *given;
	bool failed = false;

	if (recent->id_plus_one && !memcmp(&recent->given, given, sizeof(*given)))
		return recent->id_plus_one - 1;
	label.object = labels_text(labels, label.object, &failed);
	label.symbol = labels_text(labels, label.symbol, &failed);
	label.file = labels_text(labels, label.file, &failed);
	label.tier = labels_text(labels, label.tier, &failed);

	uint32_t id = failed ? NO_ID : interner_add(&labels->all, &label, sizeof(label));

	*recent = (struct recent_label){ *given, id + 1 };
	return id;
}

uint32_t labels_add(struct labels *labels, const struct site *site, unsigned aspects)
{
	const struct frame *frame = site->frame;
	struct label label = { 0 };

	/* Code without lines goes by its function and offset, and does not all become one line. */
	if ((aspects & ASPECT_LINE) && !site->line->file && !labels->by_name)
		aspects |= ASPECT_SYMBOL | ASPECT_ADDRESS;

	bool apart = (aspects & ASPECT_SYMBOL) && !labels->by_name;

	if ((aspects & ASPECT_OBJECT) || apart)
		label.object = frame_object_name(frame);
	if (aspects & ASPECT_SYMBOL)
		label.symbol = site->function == &frame->site ? frame->function : site->function->symbol;
	if (apart) {
		label.mode = (unsigned char)mode_letter(frame->key.mode);
		label.inlined = site->function != &frame->site;
		label.address = label.inlined || (label.symbol && labels->across_builds) ? 0
				: label.symbol						 ? frame->symbol_start
											 : frame->key.offset;
	}
	if (label.symbol && site->function == &frame->site && frame_is_nameless(frame)) {
		label.nameless = true;
		label.address = frame->symbol_start;
	}
	if (aspects & (ASPECT_FILE | ASPECT_LINE))
		label.file = site->line->file;
	if ((aspects & ASPECT_LINE) && label.file)
		label.line = site->line->line;
	if (aspects & ASPECT_TIER)
		label.tier = frame->tier;
	if ((aspects & ASPECT_COMPILATION) && frame->key.jit) {
		label.code_address = frame->key.jit->range.start;
		label.loaded = frame->key.jit->range.born;
	}
	if ((aspects & ASPECT_ADDRESS) && !label.inlined)
		label.offset = frame->symbol_offset;
	return add_label(labels, &label);
}

int text_compare(const char *a, const char *b)
{
	if (a == b)
		return 0;
	return a && b ? strcmp(a, b) : COMPARE(!a, !b);
}

int label_compare(const struct label *a, const struct label *b)
{
	int order = text_compare(a->symbol, b->symbol);

	order = order ? order : text_compare(a->object, b->object);
	order = order ? order : text_compare(a->file, b->file);
	order = order ? order : text_compare(a->tier, b->tier);
	order = order ? order : COMPARE(a->loaded, b->loaded);
	order = order ? order : COMPARE(a->code_address, b->code_address);
	order = order ? order : COMPARE(a->line, b->line);
	order = order ? order : COMPARE(a->inlined, b->inlined);
	order = order ? order : COMPARE(a->address, b->address);
	order = order ? order : COMPARE(a->offset, b->offset);
	return order ? order : COMPARE(a->mode, b->mode);
}

void labels_free(struct labels *labels)
{
	interner_free(&labels->all);
	vector_free(&labels->recent);
	map_free(&labels->texts_by_address);
	interner_free(&labels->texts);
}
