/* Where the libraries of the system and of compiled languages live, and how their functions are named. */
#pragma once

#include "image/language.h"
#include "profile/frame.h"

/* Whether the binary is the C library or its like, which no program's name makes the user's. */
bool native_is_system_binary(const char *name);

/* Whether the path is one to which packages install their libraries. */
bool native_is_installed(const char *path);

/* `language` matters only for a function that has no source file, or is in Go. */
bool native_is_standard(const struct source_location *function, enum language language);

/* What follows the directory of dependencies in the path of a source file; or NULL. */
const char *native_find_package(const char *file);

/* For generated code that has no language: whether it is a runtime's stub or standard library. */
bool native_is_runtime_code(const char *jit_name);

/* Whether the function is a piece of an interpreter that its runtime has generated. */
bool native_is_bytecode_handler(const char *symbol);

/* Whether the function is of a compiled language's runtime, which is linked into the program. */
bool native_is_linked_runtime(const char *symbol);

/* Whether it is a function that only Go's collector runs under. */
bool native_is_collector(const char *symbol);
