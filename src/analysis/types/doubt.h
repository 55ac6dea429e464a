/* Why an access has no field. Of several reasons, the later one here says more. */
#pragma once

enum type_doubt {
	TYPE_CERTAIN,
	TYPE_NO_DEBUG_INFO, /* none for the function, or none about its variables */
	TYPE_NOT_NATIVE, /* the code is the kernel's or a JIT's, or its binary is missing */
	TYPE_INEXACT, /* the event does not say which instruction or operand made the access */
	TYPE_UNSUPPORTED, /* a string instruction; a function too large or too tangled */
	TYPE_NO_VARIABLE, /* the address comes from nothing that has a type */
	TYPE_TEMPORARY, /* a part of the stack frame that is no variable */
	TYPE_UNTYPED_POINTER, /* to void, to bytes, or to a struct that is only declared */
	TYPE_BARE_POINTER, /* to a number or a pointer, which may lie in anything */
	TYPE_INDEX, /* something was added that is no index of an array there */
	TYPE_CAST, /* the access does not fit the declared type */
	TYPE_UNION,
	TYPE_BIT_FIELDS, /* several share the bytes */
	TYPE_CONFLICT, /* two variables give it different types */
	TYPE_DOUBT_COUNT
};
