#include "transform/inject/records.h"

#include <sys/mman.h>

#include "format/encode.h"

void inject_encode_mapping(struct buffer *out, const struct inject_plan *plan,
			   const struct inject_place *place, const struct event *event)
{
	const struct inject_image *image = &plan->images.items[place->image];
	const struct record_stamp stamp = { event->attr.sample_type, place->pid, place->pid, place->time,
					    event->ids.count ? event->ids.items[0] : 0 };
	/* No device or inode: the image goes by its build-id, and may be copied elsewhere. */
	const struct user_mapping mapping = { .start = place->start,
					      .size = inject_plan_mapped_size(plan, place),
					      .offset = image->code_offset,
					      .protection = PROT_READ | PROT_EXEC,
					      .flags = MAP_PRIVATE,
					      .path = image->path };

	if (image->path)
		encode_user_mmap(out, &mapping, &stamp);
}

void inject_encode_build_ids(struct buffer *out, const struct inject_plan *plan)
{
	vector_for_each(image, &plan->images)
		if (image->path)
			encode_build_id(out, image->path, &image->build_id, false);
}

void inject_encode_event(struct buffer *out, const struct event *event)
{
	size_t start = encode_begin(out, RECORD_HEADER_ATTR, 0);

	encode_attr(out, &event->attr);
	buffer_append(out, event->ids.items, event->ids.count * sizeof(uint64_t));
	encode_end(out, start);
}

void inject_encode_feature(struct buffer *out, enum perf_feature feature, const void *bytes, size_t size)
{
	if (feature == FEATURE_BUILD_ID) {
		/* Its entries are records, but perf leaves their type 0. */
		struct cursor entries = cursor_over(bytes, size, false);

		for (struct record entry; cursor_record(&entries, &entry);) {
			struct cursor body = record_body(&entry);
			size_t start = encode_begin(out, RECORD_HEADER_BUILD_ID, entry.misc);

			buffer_append(out, body.at, body.left);
			encode_end(out, start);
		}
	} else if (feature == FEATURE_TRACING_DATA) {
		size_t start = encode_begin(out, RECORD_HEADER_TRACING_DATA, 0);

		encode_u32(out, align_up(size, 8));
		encode_end(out, start);
		buffer_append(out, bytes, size);
		buffer_repeat(out, 0, (ptrdiff_t)(align_up(size, 8) - size));
	} else {
		size_t start = encode_begin(out, RECORD_HEADER_FEATURE, 0);

		encode_u64(out, feature);
		buffer_append(out, bytes, size);
		encode_end(out, start);
	}
}
