/*
 * Libraries that only some commands need. They are loaded on demand, and stay loaded.
 *
 * A static sonde must load none: the library would bring the machine's own C library into the process. So
 * there the same lookups refer to what is linked in. A library that is not linked in must check
 * SONDE_IS_STATIC.
 */
#pragma once

#ifndef SONDE_IS_STATIC
#define SONDE_IS_STATIC 0
#endif

#if SONDE_IS_STATIC

#define LIBRARY_OPEN(name) ((void *)(name))

#define LIBRARY_SYMBOL(library, name)                       \
	({                                                  \
		extern char linked_##name[] __asm__(#name); \
		(void)(library);                            \
		(void *)linked_##name;                      \
	})

#else

#include <dlfcn.h>

/* Both give NULL for what is missing. */
#define LIBRARY_OPEN(name) dlopen(name, RTLD_NOW)
#define LIBRARY_SYMBOL(library, name) dlsym(library, #name)

#endif
