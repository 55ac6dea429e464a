#include "engine/native_role.h"

#include "engine/function_bounds.h"
#include "image/names.h"

const struct runtime *binary_runtime(struct binary *binary, const struct object *object)
{
	if (!binary->has_sought_runtime && object->identity.kind == IMAGE_FILE &&
	    image_elf_file(binary->image))
		binary->runtime = runtime_in_binary(image_elf_file(binary->image), object->path);
	binary->has_sought_runtime = true;
	return binary->runtime;
}

struct error *native_function_at(struct binary *binary, const struct object *object,
				 struct file_offset offset, struct native_function *function)
{
	const struct image_symbol *symbol = NULL;
	struct elf_address address;

	*function = (struct native_function){ binary_runtime(binary, object) };
	if (function->runtime && image_address_of(binary->image, offset, &address))
		TRY(function_at(binary, object, address, &symbol));
	function->is_named = symbol && !symbol->nameless;
	if (function->is_named)
		function->role = runtime_role_of_function(function->runtime, symbol->name);
	return NULL;
}
