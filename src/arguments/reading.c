/* Reads the values of a plan; see arguments/plan.h. */
#include "arguments/describe.h"
#include "arguments/plan.h"
#include "arguments/scalars.h"
#include "image/code.h"

enum value_gap value_gap_of_fault(enum frame_fault fault)
{
	static const uint8_t gaps[] = {
		[FAULT_ABOVE_COPY] = GAP_NOT_COPIED,
		[FAULT_BELOW_COPY] = GAP_NOT_COPIED,
		[FAULT_UNKNOWN_REGISTER] = GAP_NO_REGISTER,
		[FAULT_NO_FRAME] = GAP_NO_REGISTER,
		[FAULT_VECTOR_REGISTER] = GAP_VECTOR_REGISTER,
		[FAULT_ENTRY_VALUE] = GAP_ENTRY_VALUE,
		[FAULT_BAD_RULE] = GAP_EXPRESSION,
		[FAULT_OPTIMISED_OUT] = GAP_OPTIMISED_OUT,
	};

	return gaps[fault] ?: GAP_OPTIMISED_OUT;
}

/* A return can also be seen just after it, in the caller. That matters only for Go's results on the stack. */
static bool has_returned(const struct call_plan *plan, const struct location_frame *frame, uint64_t address)
{
	const uint8_t ret = 0xc3;
	uint8_t code = 0;

	address -= frame->bias;
	return plan->routine->go_result_count && address != plan->routine->entry.value &&
	       (address < plan->routine->entry.value || address >= plan->routine->end.value ||
		!image_read_code(plan->image, ELF_ADDRESS(address), &code, 1) || code != ret);
}

void call_plan_set_frame(const struct call_plan *plan, uint64_t address, struct capture *capture,
			 struct location_frame *frame)
{
	enum arch arch = image_arch(plan->image);
	const struct frame_convention *convention = frame_convention(arch);
	uint64_t stack_pointer;

	frame->last_register = convention->program_counter;
	frame->base = plan->frame_base;
	frame->vector = capture_vector;
	frame->vectors = capture;
	if (!frame_state_register(frame->state, convention->stack_pointer, &stack_pointer))
		frame->cfa =
			stack_pointer +
			(arch == ARCH_X86_64 && !has_returned(plan, frame, address) ? convention->word : 0);
}

/* Whether the location is a register or the frame base plus an offset, and nothing more. */
static bool is_address(const struct location *location, const struct location_frame *frame)
{
	struct stack_slot slot;

	return location_is_slot(location, &frame->base, &slot);
}

static struct value_place find_root(const struct call_value *value, const struct hit_state *state)
{
	const struct location *location = &value->passing->location;
	struct value_place root = { value->root_type };
	uint64_t address = 0;

	if (!location->kind) {
		root.gap = value->is_dropped ? GAP_OPTIMISED_OUT : GAP_CONVENTION;
	} else if (value->passing->is_indirect) {
		enum frame_fault fault = location_read(location, state->frame, sizeof(address), &root.datum);

		return fault ? (struct value_place){ root.type, value_gap_of_fault(fault) }
			     : place_at(root.type, load_u64(root.datum.bytes, FRAME_DATA_SWAPPED));
	} else if (is_address(location, state->frame) &&
		   !location_compute(location, state->frame, &address)) {
		return place_at(root.type, address);
	} else {
		root.gap = value_gap_of_fault(location_read(
			location, state->frame, min_u64(root.type->size, DATUM_SIZE), &root.datum));
	}
	return root;
}

void value_reading_settle(const struct data_type *type, uint32_t wanted, struct value_reading *reading)
{
	struct datum *datum = &reading->datum;

	datum->known &= wanted;
	for (size_t i = 0; i < DATUM_SIZE; i++)
		datum->bytes[i] = datum->known >> i & 1 ? datum->bytes[i] : 0;
	if (datum->known == wanted || (datum->known && type->kind == DATA_STRUCT))
		reading->gap = GAP_NONE;
	if (!reading->gap && type->kind >= DATA_STRUCT)
		value_clear_spare_bits(type, datum);
}

struct error *value_reading_describe(const struct hit_state *state, const struct value_place *place,
				     struct value_scratch *scratch, struct value_reading *reading)
{
	scratch->text.size = 0;
	TRY(describe_value(state, place, &scratch->text, &reading->gap));
	reading->text = reading->gap ? NULL : buffer_text(&scratch->text);
	TRY_ALLOC(!scratch->text.failed);
	return NULL;
}

static struct error *read_contents(const struct call_value *value, const struct hit_state *state,
				   struct value_place place, struct buffer *out,
				   struct value_reading *reading)
{
	if (value->container_type)
		place = place_follow(state, &place, value->container_type);
	out->size = 0;
	TRY(describe_contents(state, &place, &value->container, out, &reading->is_cut,
			      &reading->contents_gap));
	reading->contents = buffer_text(out);
	reading->is_string = value->container.is_text;
	reading->contents_size = out->size;
	TRY_ALLOC(!out->failed);
	return NULL;
}

struct error *call_value_read(const struct call_value *value, const struct hit_state *state,
			      struct value_scratch *scratch, struct value_reading *reading)
{
	struct value_place place = access_path_walk(&value->path, state, find_root(value, state));

	*reading = (struct value_reading){ GAP_TYPE };
	if (value->has_contents)
		TRY(read_contents(value, state, place, &scratch->contents, reading));
	if (value->is_described)
		return value_reading_describe(state, &place, scratch, reading);
	if (!value->wanted)
		return NULL;
	reading->gap = place_load(state, &place, &reading->datum);
	if (reading->gap == GAP_NOT_STOPPED && !value->needs_stop)
		reading->gap = GAP_NOT_COPIED;
	value_reading_settle(value->type, value->wanted, reading);
	return NULL;
}

void value_scratch_free(struct value_scratch *scratch)
{
	buffer_free(&scratch->text);
	buffer_free(&scratch->contents);
}
