#include "record/binaries/build_ids.h"

#include "format/encode.h"

struct error *build_ids_set(struct build_ids *ids, const char *path, struct path_identity identity,
			    struct buffer *out)
{
	struct path_identity *known = map_put_bytes(&ids->paths, path, strlen(path));

	TRY_ALLOC(known);
	if (identity.id.size && !build_id_equal(&known->id, &identity.id))
		encode_build_id(out, path, &identity.id, identity.is_kernel);
	*known = identity;
	return NULL;
}

const char *build_ids_keep_path(struct build_ids *ids, const char *path)
{
	const struct path_identity *known = map_put_bytes(&ids->paths, path, strlen(path));

	return known ? interner_get(&ids->paths.keys, known - ids->paths.values.items).bytes : NULL;
}

void build_ids_encode(const struct build_ids *ids, struct buffer *out)
{
	for (size_t i = 0; i < ids->paths.values.count; i++) {
		const struct path_identity *known = &ids->paths.values.items[i];

		if (known->id.size)
			encode_build_id(out, interner_get(&ids->paths.keys, i).bytes, &known->id,
					known->is_kernel);
	}
}
