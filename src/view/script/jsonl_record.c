/* The records other than samples. Most are a row of plain fields, which a table describes. */
#include <ctype.h>
#include <sys/mman.h>

#include "view/sample_words.h"
#include "view/script/jsonl.h"

enum shape {
	SHAPE_END,
	U16,
	U32,
	I32,
	U64,
	HEX,
	TEXT,
	ID /* of a counter: gives the event's name too */
};

struct member {
	const char *key;
	enum shape shape;
};

struct writing {
	const struct script_context *context;
	const struct item *item;
	struct json *json;
	struct cursor body;
};

struct layout {
	const char *type; /* NULL for perf's name in lower case */
	bool has_task, has_time; /* among its own fields, as well as in its stamp */
	void (*write_rest)(struct writing *writing);
	struct member members[8];
};

static void write_build_id(struct json *json, const struct build_id *id)
{
	if (id->size)
		json_bytes(json, "build_id", id->bytes, id->size);
}

static void write_mmap(struct writing *writing)
{
	struct json *json = writing->json;
	struct mmap_record mmap;

	if (!record_read_mmap(&writing->item->record, &mmap))
		cursor_fail(&writing->body);
	json_text(json, "path", mmap.path);
	json_bool(json, "executable", mmap.executable);
	if (mmap.has_protection) {
		json_text(json, "prot", protection_text(mmap.protection));
		json_bool(json, "shared", mmap.flags & MAP_SHARED);
		json_unsigned(json, "flags", mmap.flags);
	}
	if (mmap.has_inode) {
		buffer_printf(json_string_begin(json, "device"), "%02x:%02x", mmap.major, mmap.minor);
		json_string_end(json);
		json_unsigned(json, "inode", mmap.inode);
		json_unsigned(json, "generation", mmap.generation);
	}
	write_build_id(json, &mmap.build_id);
	json_text(json, "mode", mode_name(record_mode(&writing->item->record)));
}

static void write_exec(struct writing *writing)
{
	json_bool(writing->json, "exec", writing->item->record.misc & PERF_RECORD_MISC_COMM_EXEC);
}

static void write_direction(struct writing *writing)
{
	uint16_t misc = writing->item->record.misc;

	json_bool(writing->json, "out", misc & PERF_RECORD_MISC_SWITCH_OUT);
	json_bool(writing->json, "preempted", misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
}

static void write_event(struct writing *writing)
{
	json_text(writing->json, "event", writing->item->event ? writing->item->event->name : NULL);
}

static void write_read(struct writing *writing)
{
	struct sample_counters counters;

	if (!writing->item->event)
		return;
	write_event(writing);
	sample_read_counters(&writing->body, writing->item->event->attr.read_format, &counters);
	jsonl_counters(writing->json, writing->context, writing->item, &counters);
}

static void write_namespaces(struct writing *writing)
{
	uint64_t count = cursor_u64(&writing->body);

	json_array(writing->json, "namespaces");
	for (uint64_t i = 0; i < count && !writing->body.overrun; i++) {
		json_object(writing->json, NULL);
		json_text(writing->json, "name", namespace_name(i));
		json_unsigned(writing->json, "device", cursor_u64(&writing->body));
		json_unsigned(writing->json, "inode", cursor_u64(&writing->body));
		json_end(writing->json);
	}
	json_end(writing->json);
}

static void write_ksymbol(struct writing *writing)
{
	json_bool(writing->json, "removed",
		  cursor_u16(&writing->body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER);
	json_text(writing->json, "name", cursor_string(&writing->body));
}

static void write_bytes(struct writing *writing, const char *key, size_t size)
{
	struct cursor bytes = cursor_split(&writing->body, size);

	json_bytes(writing->json, key, bytes.at, bytes.left);
}

static void write_bpf_tag(struct writing *writing)
{
	write_bytes(writing, "tag", 8);
}

static void write_poked_bytes(struct writing *writing)
{
	uint16_t old_size = cursor_u16(&writing->body), new_size = cursor_u16(&writing->body);

	write_bytes(writing, "old_bytes", old_size);
	write_bytes(writing, "new_bytes", new_size);
}

static void write_deferred_chain(struct writing *writing)
{
	struct words chain = cursor_words(&writing->body, cursor_u64(&writing->body));

	json_array(writing->json, "addresses");
	for (size_t i = 0; i < chain.count; i++)
		json_hex(writing->json, NULL, words_get(chain, i));
	json_end(writing->json);
}

static void write_binary_id(struct writing *writing)
{
	struct build_id_record entry;

	if (!record_read_build_id(&writing->item->record, true, &entry))
		cursor_fail(&writing->body);
	write_build_id(writing->json, &entry.id);
	json_text(writing->json, "path", entry.path);
}

/* clang-format off */
#define TASK { "pid", I32 }, { "tid", I32 }
#define MMAP { "mmap", true, false, write_mmap, { TASK, { "address", HEX }, { "length", U64 }, { "offset", U64 } } }
#define LIFE { NULL, true, true, NULL, \
	{ { "pid", I32 }, { "parent_pid", I32 }, { "tid", I32 }, { "parent_tid", I32 }, { "time", U64 } } }
#define THROTTLE { .has_time = true, .members = { { "time", U64 }, { "id", ID }, { "stream_id", U64 } } }

static const struct layout layouts[] = {
	[PERF_RECORD_MMAP] = MMAP,
	[PERF_RECORD_MMAP2] = MMAP,
	[PERF_RECORD_COMM] = { NULL, true, false, write_exec, { TASK, { "comm", TEXT } } },
	[PERF_RECORD_FORK] = LIFE,
	[PERF_RECORD_EXIT] = LIFE,
	[PERF_RECORD_LOST] = { .members = { { "id", ID }, { "lost", U64 } } },
	[PERF_RECORD_LOST_SAMPLES] = { .write_rest = write_event, .members = { { "lost", U64 } } },
	[PERF_RECORD_THROTTLE] = THROTTLE,
	[PERF_RECORD_UNTHROTTLE] = THROTTLE,
	[PERF_RECORD_READ] = { NULL, true, false, write_read, { TASK } },
	[PERF_RECORD_AUX] = { .members = { { "offset", U64 }, { "length", U64 }, { "flags", U64 } } },
	[PERF_RECORD_ITRACE_START] = { .has_task = true, .members = { TASK } },
	[PERF_RECORD_SWITCH] = { .write_rest = write_direction },
	[PERF_RECORD_SWITCH_CPU_WIDE] =
		{ "switch", false, false, write_direction, { { "other_pid", I32 }, { "other_tid", I32 } } },
	[PERF_RECORD_NAMESPACES] = { NULL, true, false, write_namespaces, { TASK } },
	[PERF_RECORD_KSYMBOL] =
		{ .write_rest = write_ksymbol, .members = { { "address", HEX }, { "size", U32 }, { "kind", U16 } } },
	[PERF_RECORD_BPF_EVENT] =
		{ .write_rest = write_bpf_tag, .members = { { "kind", U16 }, { "flags", U16 }, { "id", U32 } } },
	[PERF_RECORD_CGROUP] = { .members = { { "cgroup_id", U64 }, { "path", TEXT } } },
	[PERF_RECORD_TEXT_POKE] = { .write_rest = write_poked_bytes, .members = { { "address", HEX } } },
	[PERF_RECORD_AUX_OUTPUT_HW_ID] = { .members = { { "hardware_id", U64 } } },
	[RECORD_CALLCHAIN_DEFERRED] = { .write_rest = write_deferred_chain, .members = { { "cookie", HEX } } },
	[RECORD_HEADER_BUILD_ID] = { .write_rest = write_binary_id, .members = { { "pid", I32 } } },
	[RECORD_AUXTRACE] = { .members = { { "length", U64 }, { "offset", U64 }, { "reference", HEX },
					   { "index", U32 }, { "tid", I32 }, { "cpu", I32 } } },
	[RECORD_TIME_CONV] = { .members = { { "shift", U64 }, { "multiplier", U64 }, { "zero", U64 } } },
	[RECORD_HEADER_FEATURE] = { .members = { { "feature", U64 } } },
};
/* clang-format on */

static void write_counter_id(struct writing *writing, const char *key)
{
	uint64_t id = cursor_u64(&writing->body);
	const struct event *event = metadata_event_of_id(engine_metadata(writing->context->engine), id);

	json_unsigned(writing->json, key, id);
	json_text(writing->json, "event", event ? event->name : NULL);
}

static void write_member(struct writing *writing, const struct member *member)
{
	struct json *json = writing->json;
	struct cursor *body = &writing->body;

	switch (member->shape) {
	case U16:
		json_unsigned(json, member->key, cursor_u16(body));
		break;
	case U32:
		json_unsigned(json, member->key, cursor_u32(body));
		break;
	case I32:
		json_signed(json, member->key, (int32_t)cursor_u32(body));
		break;
	case U64:
		json_unsigned(json, member->key, cursor_u64(body));
		break;
	case HEX:
		json_hex(json, member->key, cursor_u64(body));
		break;
	case TEXT:
		json_text(json, member->key, cursor_string(body));
		break;
	case ID:
		write_counter_id(writing, member->key);
		break;
	case SHAPE_END:
		break;
	}
}

static void write_stamp(struct json *json, const struct item *item, const struct layout *layout)
{
	struct sample_id stamp = record_read_stamp(&item->record, item->event);

	if (stamp.fields & PERF_SAMPLE_TID && !layout->has_task) {
		json_signed(json, "pid", stamp.pid);
		json_signed(json, "tid", stamp.tid);
	}
	if (stamp.fields & PERF_SAMPLE_TIME)
		json_unsigned(json, "time", stamp.time);
	if (stamp.fields & PERF_SAMPLE_CPU)
		json_signed(json, "cpu", stamp.cpu);
}

/* Returns false if the record is too short for its type. */
static bool write_known(struct json *json, const struct script_context *context, const struct item *item,
			const char *name)
{
	static const struct layout opaque = { 0 };
	uint32_t type = item->record.type;
	const struct layout *layout = type < ARRAY_SIZE(layouts) ? &layouts[type] : &opaque;
	struct writing writing = { context, item, json, record_body(&item->record) };

	json_object(json, NULL);
	json_string_begin(json, "type");
	for (name = layout->type ? layout->type : name; *name; name++)
		buffer_char(json->out, (char)tolower((unsigned char)*name));
	json_string_end(json);
	write_stamp(json, item, layout);
	for (const struct member *member = layout->members; member->shape != SHAPE_END; member++) {
		/* The stamp's time is the one that records are ordered by. */
		if (layout->has_time && item->has_time && !strcmp(member->key, "time"))
			cursor_u64(&writing.body);
		else
			write_member(&writing, member);
	}
	if (layout->write_rest)
		layout->write_rest(&writing);
	else if (layout->members[0].shape == SHAPE_END)
		json_unsigned(json, "size", item->record.size);
	return !writing.body.overrun;
}

void jsonl_record(struct script_writer *writer, const struct item *item)
{
	const char *name = record_type_name(item->record.type);
	struct json json = { &writer->out };
	size_t start = writer->out.size;

	if (!name || !write_known(&json, writer->context, item, name)) {
		writer->out.size = start;
		json = jsonl_begin(&writer->out, name ? "damaged" : "unknown");
		json_unsigned(&json, "number", item->record.type);
		json_unsigned(&json, "size", item->record.size);
	}
	json_finish(&json);
}
