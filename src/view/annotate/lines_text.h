/* The annotation of an interpreted function as text: its source lines, each with its total and own share. */
#pragma once

#include "view/annotate/text.h"

void annotate_lines_append(struct buffer *out, const struct annotation *annotation,
			   const struct annotate_style *style);
