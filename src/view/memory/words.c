#include "view/memory/words.h"

#include <inttypes.h>

#include "base/text.h"
#include "view/memory/origins.h"

enum {
	MIN_REASON_PERCENT = 3
};

static const struct {
	const char *json, *text;
} doubts[DOUBT_COUNT] = {
	[DOUBT_NO_MEMORY] = { "no-memory-operand", "touched no memory" },
	[DOUBT_BRANCH_TARGET] = { "branch-target", "stood at a branch target or after a call" },
	[DOUBT_OVERWRITTEN] = { "register-overwritten", "had overwritten their address register" },
	[DOUBT_UNSUPPORTED] = { "unsupported-instruction", "followed an instruction that is not decoded" },
	[DOUBT_NO_CODE] = { "no-code", "were in code whose bytes are not known" },
	[DOUBT_NO_REGISTERS] = { "no-registers", "lacked registers" },
	[DOUBT_KERNEL] = { "kernel", "were in the kernel" },
	[DOUBT_NO_ADDRESS] = { "no-address", "came without an address" },
};

static const struct {
	const char *json, *text;
} type_doubts[TYPE_DOUBT_COUNT] = {
	[TYPE_NO_DEBUG_INFO] = { "no-debug-info", "came from code without debug information on variables" },
	[TYPE_NOT_NATIVE] = { "not-native", "came from the kernel, from JIT code or from a missing binary" },
	[TYPE_INEXACT] = { "inexact-instruction",
			   "came without their exact instruction; record a precise event, with :pp" },
	[TYPE_UNSUPPORTED] = { "unsupported-code",
			       "came from a string instruction, or a function too large to follow" },
	[TYPE_NO_VARIABLE] = { "no-variable", "went through a pointer that no variable describes; less "
					      "optimisation keeps more" },
	[TYPE_TEMPORARY] = { "temporary", "were to saved registers and temporaries on the stack" },
	[TYPE_UNTYPED_POINTER] = { "untyped-pointer", "went through a pointer to void or to bytes" },
	[TYPE_BARE_POINTER] = { "bare-pointer",
				"went through a pointer to a single value, so only its type is known" },
	[TYPE_INDEX] = { "computed-offset", "were at a computed offset that is no array's index" },
	[TYPE_CAST] = { "cast", "did not fit the declared type, as after a cast" },
	[TYPE_UNION] = { "union", "were in a union, or went through a pointer in one" },
	[TYPE_BIT_FIELDS] = { "bit-fields", "were to bytes that several bit-fields share" },
	[TYPE_CONFLICT] = { "conflict", "went through a pointer that has two different types" },
};

void area_text(struct buffer *out, const struct data_area *area)
{
	CLEANUP(buffer_free) struct buffer raw = { 0 };

	area_append(&raw, area);
	text_append(out, buffer_text(&raw));
	out->failed |= raw.failed;
}

static uint64_t outside_globals(const struct access_summary *summary)
{
	uint64_t sum = 0;

	for (size_t doubt = 0; doubt < TYPE_DOUBT_COUNT; doubt++)
		sum += summary->types[doubt];
	return sum;
}

const char *type_doubt_name(enum type_doubt doubt)
{
	return type_doubts[doubt].json;
}

void type_doubt_text(struct buffer *out, enum type_doubt doubt, const char *object)
{
	buffer_string(out, type_doubts[doubt].text);
	if (doubt != TYPE_NO_DEBUG_INFO)
		return;
	buffer_string(out, "; build ");
	text_append(out, object);
	buffer_string(out, " with -g, or install its debug package");
}

static void types_heading(struct buffer *out, const struct access_summary *summary)
{
	uint64_t all = outside_globals(summary), rare = 0;

	if (!all)
		return;
	buffer_printf(out,
		      "# Addresses outside global variables: %" PRIu64 ", of which %" PRIu64
		      " (%.1f%%) have a type and field\n",
		      all, summary->types[TYPE_CERTAIN], percentage(summary->types[TYPE_CERTAIN], all));
	for (size_t doubt = TYPE_CERTAIN + 1; doubt < TYPE_DOUBT_COUNT; doubt++) {
		if (summary->types[doubt] * 100 < all * MIN_REASON_PERCENT) {
			rare += summary->types[doubt];
			continue;
		}
		buffer_printf(out, "# %8" PRIu64 " ", summary->types[doubt]);
		type_doubt_text(out, doubt, summary->undescribed_object);
		buffer_char(out, '\n');
	}
	if (rare)
		buffer_printf(out, "# %8" PRIu64 " had rarer reasons, which --format json lists\n", rare);
}

void accesses_heading(struct buffer *out, const struct access_summary *summary)
{
	static const char *const sources[] = { "hardware sampling of loads and stores", "watchpoints",
					       "decoded timer samples", "page faults" };

	bool is_incidental = summary->source == SOURCE_HARDWARE && !summary->has_levels;

	buffer_printf(out, "# Source: %s\n# Samples: %" PRIu64 ", of which %" PRIu64 " have an address\n",
		      is_incidental ? "hardware samples with an address, but no level or HITM"
				    : sources[summary->source],
		      summary->samples, summary->count);
	for (size_t doubt = 0; doubt < DOUBT_COUNT; doubt++)
		if (summary->dropped[doubt])
			buffer_printf(out, "# %8" PRIu64 " %s\n", summary->dropped[doubt],
				      doubts[doubt].text);
	types_heading(out, summary);
	origins_heading(out, summary);
}

struct json accesses_json_document(struct buffer *out, const struct access_summary *summary)
{
	struct json json = json_document(out, NULL);

	json_text(&json, "source", access_source_name(summary->source));
	json_unsigned(&json, "samples", summary->samples);
	json_unsigned(&json, "addressed", summary->count);
	json_object(&json, "dropped");
	for (size_t doubt = 0; doubt < DOUBT_COUNT; doubt++)
		json_nonzero(&json, doubts[doubt].json, summary->dropped[doubt]);
	json_end(&json);
	origins_summary_json(&json, summary);
	return json;
}

void typed_summary_json(struct json *json, const struct access_summary *summary)
{
	if (!summary->has_types)
		return;
	json_unsigned(json, "typed", summary->types[TYPE_CERTAIN]);
	json_object(json, "untyped");
	for (size_t doubt = TYPE_CERTAIN + 1; doubt < TYPE_DOUBT_COUNT; doubt++)
		json_nonzero(json, type_doubts[doubt].json, summary->types[doubt]);
	json_end(json);
}

void function_json(struct json *json, const struct frame *frame)
{
	json_text(json, "symbol", frame->location.symbol ? frame->function : UNKNOWN_NAME);
	if (frame_is_nameless(frame))
		json_hex(json, "function_start", frame->symbol_start);
}

void area_json(struct json *json, const struct data_area *area)
{
	json_text(json, "object", area->name);
	json_text(json, "kind", area_kind_name(area->kind));
	if (area->kind == AREA_FILE)
		json_bool(json, "shared", area->is_shared);
	if (area->kind == AREA_ANONYMOUS)
		json_hex(json, "start", area->origin);
	if (area->pid >= 0)
		json_signed(json, "owner_pid", area->pid);
	if (area->tid >= 0)
		json_signed(json, "owner_tid", area->tid);
}

void latency_json(struct json *json, const struct latency *latency)
{
	if (!latency->samples)
		return;
	json_object(json, "latency");
	json_unsigned(json, "samples", latency->samples);
	json_unsigned(json, "total", latency->total);
	json_unsigned(json, "min", latency->min);
	json_unsigned(json, "max", latency->max);
	json_end(json);
}
