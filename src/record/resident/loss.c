#include "record/resident/loss.h"

#include "record/resident/events.h"

#define NOTABLE_PERCENT 1.0

void fault_loss_restate(struct fault_loss *loss, const struct sideband *lost, struct buffer *out)
{
	const struct record *record = lost->record;
	size_t count_end = RECORD_HEADER_SIZE + 2 * sizeof(uint64_t);
	double share = (double)loss->faults / (double)(loss->faults + loss->other_samples + 1);
	uint64_t faults = (uint64_t)((double)lost->lost.count * share);

	loss->left_out += faults;
	buffer_append(out, record->bytes, count_end - sizeof(uint64_t));
	encode_u64(out, lost->lost.count - faults);
	buffer_append(out, record->bytes + count_end, record->size - count_end);
}

/* Since Linux 6.0 the kernel counts each event's loss. */
struct error *fault_loss_finish(const struct fault_loss *loss, struct coverage_judge *judge)
{
	const struct counters *counters = &judge->stage->context->counters;
	struct drain_totals *totals = &judge->stage->context->outcome->totals;
	CLEANUP(buffer_free) struct buffer text = { 0 };
	uint64_t lost = 0;

	vector_for_each(descriptor,
			&counters->events.items[resident_event_index(counters, RESIDENT_FAULTS)].descriptors)
		lost += descriptor->lost;
	lost = lost ?: loss->left_out;

	uint64_t reported = min_u64(lost, totals->lost);

	totals->lost -= reported;
	totals->dropped -= min_u64(lost - reported, totals->dropped);
	if (percentage(lost, lost + loss->faults) >= NOTABLE_PERCENT)
		buffer_printf(
			&text,
			"%.1f%% of the page faults were lost to full ring buffers, and " RESIDENT_GROWTH_EVENT
			" lacks them; raise `ulimit -l`, or record with a larger -m",
			percentage(lost, lost + loss->faults));
	return coverage_warn(judge, &text);
}
