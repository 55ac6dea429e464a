#include "runtime/attach.h"

#include <stdarg.h>
#include <stdio.h>

enum attach_result attach_refuse(struct runtime_attachment *attachment, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(attachment->problem, sizeof(attachment->problem), format, arguments);
	va_end(arguments);
	return ATTACH_REFUSED;
}
