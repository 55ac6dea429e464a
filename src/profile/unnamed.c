#include "profile/unnamed.h"

const char *unnamed_name(enum unnamed reason)
{
	static const char *const names[UNNAMED_COUNT] = {
		[UNNAMED_NOT] = "named",
		[UNNAMED_UNMAPPED] = "unmapped",
		[UNNAMED_OTHER_MACHINE] = "guest",
		[UNNAMED_NOT_CODE] = "not-code",
		[UNNAMED_NO_JIT_NAMES] = "no-jit-names",
		[UNNAMED_JIT_GAP] = "not-in-jit-names",
		[UNNAMED_BINARY_MISSING] = "binary-missing",
		[UNNAMED_BINARY_CHANGED] = "binary-changed",
		[UNNAMED_BINARY_UNREADABLE] = "binary-unreadable",
		[UNNAMED_STRIPPED] = "stripped",
		[UNNAMED_NO_SYMBOL] = "no-symbol",
	};

	return names[reason];
}

static uint32_t object_id(const struct frame *frame)
{
	return frame->key.object ? frame->key.object->id : NO_ID;
}

static int compare_groups(const void *left, const void *right)
{
	const struct unnamed_group *a = left, *b = right;

	return COMPARE(b->samples, a->samples)			      ?:
	       COMPARE(object_id(a->frame), object_id(b->frame)) ?:
								   COMPARE(a->frame->unnamed, b->frame->unnamed);
}

struct error *unnamed_groups_find(const struct dictionary *dictionary, unnamed_groups *groups)
{
	CLEANUP(interner_free) struct interner keys = { 0 };

	groups->count = 0;
	vector_for_each(each, &dictionary->frames) {
		const struct frame *frame = *each;

		if (!frame->samples || frame->unnamed == UNNAMED_NOT)
			continue;

		const uint32_t key[] = { object_id(frame), frame->unnamed };
		uint32_t id = interner_add(&keys, key, sizeof(key));

		TRY_ALLOC(id != NO_ID &&
			  (id < groups->count || vector_push(groups, (struct unnamed_group){ frame })));
		groups->items[id].samples += frame->samples;
	}
	vector_sort(groups, compare_groups);
	return NULL;
}
