/* A resolved sample in its public form. */
#include "engine/api.h"
#include "profile/unnamed.h"

static struct sonde_frame show_location(struct located place, const struct source_location *location)
{
	static const uint8_t kinds[] = { [CODE_NATIVE] = SONDE_FRAME_NATIVE,
					 [CODE_KERNEL] = SONDE_FRAME_KERNEL,
					 [CODE_JIT] = SONDE_FRAME_JIT,
					 [CODE_INTERPRETED] = SONDE_FRAME_INTERPRETED,
					 [CODE_LABEL] = SONDE_FRAME_LABEL };
	const struct frame *frame = place.frame;

	return (struct sonde_frame){
		.size = sizeof(struct sonde_frame),
		.address = frame_has_address(frame) ? place.address : 0,
		.symbol = location->symbol,
		.unnamed = location->symbol
				   ? NULL
				   : unnamed_name(frame->unnamed ? frame->unnamed : UNNAMED_NO_SYMBOL),
		.dso = frame->key.object ? frame->key.object->path : NULL,
		.symbol_offset = frame->location.symbol ? frame->symbol_offset : 0,
		.file = location->file,
		.line = location->line,
		.inlined = location != &frame->location,
		.function_start = !location->symbol && frame_is_nameless(frame) ? frame->symbol_start : 0,
		.language = frame->language,
		.kind = kinds[frame->kind],
	};
}

static struct sonde_frame show_frame(struct located place)
{
	return show_location(place, &place.frame->location);
}

static struct error *fill_stack(struct api_sample *made, const struct item *item)
{
	struct located sampled = { made->shown.ip, .frame = item->frame };
	const struct located *places = item->depth ? item->stack : &sampled;

	made->frame = show_frame(sampled);
	made->frames.count = made->frame_list.count = 0;
	for (size_t i = 0; i < max_u64(item->depth, 1); i++) {
		const struct frame *frame = places[i].frame;

		for (size_t j = 0; j < frame->inlined_count; j++)
			TRY_ALLOC(vector_push(&made->frames, show_location(places[i], &frame->inlined[j])));
		TRY_ALLOC(vector_push(&made->frames, show_frame(places[i])));
	}
	vector_for_each(frame, &made->frames)
		TRY_ALLOC(vector_push(&made->frame_list, frame));
	made->shown.frame = &made->frame;
	made->shown.stack = made->frame_list.items;
	made->shown.depth = made->frame_list.count;
	made->shown.stack_end =
		item->stack_end == UNWIND_COMPLETE ? NULL : unwind_end_text(item->stack_end)->name;
	return NULL;
}

static struct error *fill_branches(struct api_sample *made, const struct item *item,
				   const struct sample *sample)
{
	size_t count = sample_branch_count(sample);

	TRY_ALLOC(vector_reserve(&made->branch_ends, 2 * count) && vector_reserve(&made->branches, count) &&
		  vector_reserve(&made->branch_list, count));
	for (size_t i = 0; i < count; i++) {
		struct sample_branch branch = sample_branch(sample, i);
		struct sonde_frame *ends = &made->branch_ends.items[2 * i];

		ends[0] = show_frame(item->branches[2 * i]);
		ends[1] = show_frame(item->branches[2 * i + 1]);
		made->branches.items[i] = (struct sonde_branch){
			.size = sizeof(struct sonde_branch),
			.from = &ends[0],
			.to = &ends[1],
			.counters = sample->branch_counters.count ? words_get(sample->branch_counters, i) : 0,
			.cycles = branch.cycles,
			.mispredicted = branch.mispredicted,
			.predicted = branch.predicted,
			.in_transaction = branch.in_transaction,
			.aborted = branch.aborted,
			.type = branch.type,
			.new_type = branch.new_type,
			.speculation = branch.speculation,
			.privilege = branch.privilege,
		};
		made->branch_list.items[i] = &made->branches.items[i];
	}
	made->shown.branches = count ? made->branch_list.items : NULL;
	made->shown.branch_count = count;
	return NULL;
}

static struct error *fill_counters(struct sonde_recording *recording, const struct item *item,
				   const struct sample_counters *counters)
{
	struct api_sample *made = &recording->sample;
	const struct counter_step *steps = NULL;
	size_t count = counters->count,
	       step_count = count ? block_steps(item->block, item->offset, &steps) : 0;

	TRY_ALLOC(vector_reserve(&made->counters, count) && vector_reserve(&made->counter_list, count));
	for (size_t i = 0, step = 0; i < count; i++) {
		struct sample_counter counter = sample_counter(counters, i);
		const struct event *event = counters->format & PERF_FORMAT_ID
						    ? metadata_event_of_id(recording->metadata, counter.id)
						    : (i ? NULL : item->event);
		/* The steps are in the counters' order, less those that stood still. */
		bool moved = event && step < step_count && steps[step].event == event->index;

		made->counters.items[i] = (struct sonde_counter){
			.size = sizeof(struct sonde_counter),
			.event = api_event(recording, event),
			.id = counter.id,
			.value = counter.value,
			.lost = counter.lost,
			.period = moved ? steps[step++].step : 0,
		};
		made->counter_list.items[i] = &made->counters.items[i];
	}
	made->shown.counters = count ? made->counter_list.items : NULL;
	made->shown.counter_count = count;
	return NULL;
}

static const struct sonde_registers *show_registers(struct api_registers *made,
						    const struct sample_registers *registers, enum arch arch)
{
	uint64_t mask = registers->mask;

	if (registers->abi == PERF_SAMPLE_REGS_ABI_NONE)
		return NULL;
	for (size_t i = 0; i < registers->values.count; i++, mask &= mask - 1) {
		made->values[i] = words_get(registers->values, i);
		made->names[i] = arch_register_name(arch, __builtin_ctzll(mask));
	}
	made->shown = (struct sonde_registers){
		.size = sizeof(made->shown),
		.abi = registers->abi,
		.mask = registers->mask,
		.count = registers->values.count,
		.values = made->values,
		.names = made->names,
	};
	return &made->shown;
}

static const void *show_bytes(struct sample_bytes field)
{
	return field.size ? field.bytes : NULL;
}

static struct sonde_sample show_plain_fields(const struct sample *sample)
{
	return (struct sonde_sample){
		.size = sizeof(struct sonde_sample),
		.pid = sample->pid,
		.tid = sample->tid,
		.cpu = sample->cpu,
		.mode = sample->mode,
		.time = sample->time,
		.ip = sample->ip,
		.period = sample->period,
		.id = sample->id,
		.stream_id = sample->stream_id,
		.addr = sample->addr,
		.phys_addr = sample->phys_addr,
		.data_source = sample->data_source,
		.transaction = sample->transaction,
		.cgroup = sample->cgroup,
		.data_page_size = sample->data_page_size,
		.code_page_size = sample->code_page_size,
		.weight = sample->weight,
		.weight2 = sample->weight2,
		.weight3 = sample->weight3,
		.time_enabled = sample->counters.time_enabled,
		.time_running = sample->counters.time_running,
		.branch_hardware_index = sample->branch_hardware_index,
		.raw = show_bytes(sample->raw),
		.user_stack = show_bytes(sample->user_stack),
		.aux = show_bytes(sample->aux),
		.raw_size = sample->raw.size,
		.user_stack_size = sample->user_stack.size,
		.aux_size = sample->aux.size,
	};
}

struct error *api_sample_fill(struct sonde_recording *recording, const struct item *item)
{
	struct api_sample *made = &recording->sample;
	struct sonde_sample *shown = &made->shown;
	enum arch arch = recording->metadata->arch;
	struct sample sample;

	if (!sample_decode(&item->record, item->event, &sample))
		return error_at(item->block->file, block_origin(item->block, item->offset),
				"a sample is damaged");
	*shown = show_plain_fields(&sample);
	shown->event = api_event(recording, item->event);
	shown->comm = item->comm;
	shown->user_registers = show_registers(&made->user_registers, &sample.user_registers, arch);
	shown->interrupt_registers =
		show_registers(&made->interrupt_registers, &sample.interrupt_registers, arch);
	if (sample.addr)
		TRY(api_mapping(recording, item->space, item->moment, RUNTIME_ADDRESS(sample.addr),
				&shown->data_mapping));
	TRY(fill_stack(made, item));
	TRY(fill_branches(made, item, &sample));
	return fill_counters(recording, item, &sample.counters);
}

void api_sample_free(struct api_sample *sample)
{
	vector_free(&sample->frames);
	vector_free(&sample->branch_ends);
	vector_free(&sample->branches);
	vector_free(&sample->counters);
	vector_free(&sample->frame_list);
	vector_free(&sample->branch_list);
	vector_free(&sample->counter_list);
}
