#include "view/doctor.h"

#include "base/text.h"
#include "view/colour.h"
#include "view/json.h"

enum {
	STATE_WIDTH = 8,
	TITLE_WIDTH = 20
};

static const struct {
	const char *word, *colour;
} states[] = {
	[CHECK_WORKS] = { "ok", COLOUR_GREEN },
	[CHECK_OFF] = { "off", COLOUR_YELLOW },
	[CHECK_ABSENT] = { "absent", COLOUR_FAINT },
};

void doctor_text_append(struct buffer *out, const checks *all, bool colour)
{
	vector_for_each(check, all) {
		buffer_printf(out, "%s%-*s%s%-*s", colour ? states[check->state].colour : "", STATE_WIDTH,
			      states[check->state].word, colour ? COLOUR_PLAIN : "", TITLE_WIDTH,
			      check->title);
		text_append(out, buffer_text(&check->detail));
		if (check->cure.size) {
			buffer_printf(out, "\n%*sto enable: ", STATE_WIDTH + TITLE_WIDTH, "");
			text_append(out, buffer_text(&check->cure));
		}
		buffer_char(out, '\n');
	}
}

void doctor_json_append(struct buffer *out, const checks *all)
{
	struct json json = json_document(out, "checks");

	vector_for_each(check, all) {
		json_row(&json);
		json_text(&json, "name", check->name);
		json_text(&json, "state", states[check->state].word);
		json_text(&json, "detail", buffer_text(&check->detail));
		json_text(&json, "cure", check->cure.size ? buffer_text(&check->cure) : NULL);
		json_end(&json);
	}
	json_finish(&json);
}
