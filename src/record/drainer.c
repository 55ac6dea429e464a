#include "record/drainer.h"

#include "format/record.h"

enum {
	/* A ring buffer that fills fast is looked at before it holds this much, or an eighth of its size. */
	COMFORTABLE_FILL = 2 << 20
};

void ring_fill_add(struct ring_fill *sum, struct ring_fill part)
{
	if (part.full_since && (!sum->full_since || part.full_since < sum->full_since))
		sum->full_since = part.full_since;
	sum->was_crowded |= part.was_crowded;
}

static struct error *visit_run(void *context, const uint8_t *bytes, size_t size, size_t *used)
{
	struct drainer *drainer = context;
	size_t at = 0;

	while (size - at >= RECORD_HEADER_SIZE) {
		struct record record = record_at(bytes + at, false);

		if (record.size < RECORD_HEADER_SIZE || record.size > size - at)
			break;

		uint64_t time = drain_totals_add(drainer->totals, &record, drainer->first);

		if (drainer->safe_room >= 0)
			drainer->safe_time = time;
		drainer->safe_room -= record.size;
		at += record.size;
	}
	*used = at;
	return drainer->take(drainer->context, bytes, at);
}

static void adapt_wait(struct drainer *drainer, uint64_t fullest)
{
	uint64_t comfortable = min_u64(drainer->rings->ring.size / 8, COMFORTABLE_FILL);

	if (fullest > comfortable)
		drainer->wait = (int)max_u64(drainer->wait * comfortable / fullest, 1);
	else if (fullest <= comfortable / 2)
		drainer->wait = (int)min_u64(drainer->wait * 2ULL, DRAINER_MAX_WAIT_MILLISECONDS);
}

struct error *drainer_run(struct drainer *drainer, struct ring_fill *fill)
{
	uint64_t fullest = 0, size = drainer->rings->ring.size;

	for (size_t i = 0; i < drainer->ring_count; i++) {
		struct ring *ring = &drainer->rings[i].ring;

		fullest = max_u64(fullest, ring_used(ring));
		drainer->safe_room = (int64_t)ring_safe_fill(ring);
		TRY(ring_drain(ring, &drainer->scratch, visit_run, drainer));
		if (ring->was_full)
			ring_fill_add(fill, (struct ring_fill){ drainer->safe_time, true });
	}
	fill->was_crowded |= fullest >= size / 2 && fullest + PERF_MAX_RECORD_SIZE >= size;
	adapt_wait(drainer, fullest);
	return NULL;
}
