#include "base/library.h"

#include <stddef.h>

#if SONDE_IS_STATIC
/* The linker sends every call of dlopen here, such as that in libtraceevent's unused loader of plugins. */
void *library_refuse(const char *name, int flags) __asm__("__wrap_dlopen");

void *library_refuse(const char *name, int flags)
{
	(void)name;
	(void)flags;
	return NULL;
}
#endif
