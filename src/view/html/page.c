#include "view/html/page.h"

struct error *html_write(const struct export_input *input, struct buffer *out)
{
	(void)input;
	(void)out;
	return error_new(ERROR_UNAVAILABLE, "this build cannot write HTML");
}
