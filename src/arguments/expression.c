/* The syntax of expressions. arguments/access.c gives them their meaning. */
#include "arguments/expression.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

struct parser {
	struct expression *expression;
	uint32_t at;
	unsigned depth;
};

struct error *expression_error(const struct expression *expression, uint32_t position, const char *format,
			       ...)
{
	char *reason;
	va_list arguments;

	va_start(arguments, format);

	int size = vasprintf(&reason, format, arguments);

	va_end(arguments);
	if (size < 0)
		return error_no_memory();

	struct error *error =
		error_new(ERROR_USAGE, "in '%s' at position %u, %s", expression->text, position + 1, reason);

	free(reason);
	return error;
}

static ERROR_RESULT struct error *expected(const struct parser *parser, const char *what)
{
	return error_with_cure(expression_error(parser->expression, parser->at, "%s is expected", what),
			       "write a parameter with members, dereferences and constant indexes, as in "
			       "'r->len', '*p' or 'v[2].x'");
}

static const char *rest(struct parser *parser)
{
	parser->at += strspn(parser->expression->text + parser->at, " \t");
	return parser->expression->text + parser->at;
}

static bool accept(struct parser *parser, const char *token)
{
	bool is_next = text_starts_with(rest(parser), token);

	parser->at += is_next ? strlen(token) : 0;
	return is_next;
}

/* Names may have any letters, and Rust's tuples have numbers for names. */
static struct error *parse_name(struct parser *parser, const char *what, struct operation *name)
{
	const char *text = rest(parser);
	uint32_t length = 0;

	while ((uint8_t)text[length] >= 0x80 ||
	       (text[length] > ' ' && !strchr("!\"%&'()*+,-./:;<=>?@[\\]^`{|}", text[length])))
		length++;
	if (!length || length >= EXPRESSION_MAX_NAME)
		return expected(parser, what);
	*name = (struct operation){ OPERATION_MEMBER, parser->at, length };
	parser->at += length;
	return NULL;
}

static struct error *parse_index(struct parser *parser, struct operation *index)
{
	const char *text = rest(parser);
	char *end;

	errno = 0;
	*index = (struct operation){ OPERATION_INDEX, parser->at, 1,
				     strtoull(text, &end, text_starts_with(text, "0x") ? 16 : 10) };
	if (*text < '0' || *text > '9' || errno || index->index > UINT32_MAX)
		return expected(parser, "a number from 0 to 4294967295");
	parser->at += end - text;
	return accept(parser, "]") ? NULL : expected(parser, "']'");
}

static ERROR_RESULT struct error *too_long(const struct parser *parser)
{
	return error_with_cure(expression_error(parser->expression, parser->at, "it has more than %d steps",
						EXPRESSION_MAX_OPERATIONS),
			       "watch a function that is nearer to the data");
}

static struct error *add(struct parser *parser, struct operation operation)
{
	if (parser->expression->count == EXPRESSION_MAX_OPERATIONS)
		return too_long(parser);
	parser->expression->operations[parser->expression->count++] = operation;
	return NULL;
}

static struct error *parse(struct parser *parser)
{
	struct operation operation;

	if (parser->depth++ > 2 * EXPRESSION_MAX_OPERATIONS)
		return too_long(parser);
	if (accept(parser, "*")) {
		operation = (struct operation){ OPERATION_FOLLOW, parser->at - 1, 1 };
		TRY(parse(parser));
		return add(parser, operation);
	}
	if (accept(parser, "(")) {
		TRY(parse(parser));
		if (!accept(parser, ")"))
			return expected(parser, "')'");
	} else {
		TRY(parse_name(parser, "a parameter's name", &parser->expression->root));
	}
	for (;;) {
		if (accept(parser, ".") || accept(parser, "->"))
			TRY(parse_name(parser, "a member's name", &operation));
		else if (accept(parser, "["))
			TRY(parse_index(parser, &operation));
		else
			return NULL;
		TRY(add(parser, operation));
	}
}

struct error *expression_parse(const char *text, struct expression *expression)
{
	struct parser parser = { expression };

	*expression = (struct expression){ text };
	if (strlen(text) > EXPRESSION_MAX_SIZE)
		return error_with_cure(error_new(ERROR_USAGE,
						 "an expression of --show has more than %d bytes",
						 EXPRESSION_MAX_SIZE),
				       "shorten it");
	TRY(parse(&parser));
	return *rest(&parser) ? expected(&parser, "'.', '->', '[' or the end") : NULL;
}

bool expression_starts_from(const struct expression *expression, const char *name)
{
	return name &&
	       text_is_word(expression->text + expression->root.position, expression->root.length, name);
}
