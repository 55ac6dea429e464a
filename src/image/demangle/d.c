/*
 * Names as the ABI of D mangles them, spelled as c++filt does. libiberty's reader cannot be stopped, and
 * takes exponential time on a short name that nests function types or back references. This one has a budget.
 */
#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "image/demangle/schemes.h"

/* NOLINTBEGIN(misc-no-recursion): enter() bounds the depth */

enum {
	MAX_NESTING = 200,
	MAX_STEPS = 100000
};

struct reader {
	const char *start, *at, *end;
	struct buffer *out;
	size_t limit; /* for the size of `out` */
	unsigned steps, depth;
	bool with_parameters;
};

typedef bool production(struct reader *reader);

static production read_type, read_qualified, read_symbol;

static bool take(struct reader *reader, const char *text)
{
	bool found = text_starts_with(reader->at, text);

	reader->at += found ? strlen(text) : 0;
	return found;
}

static bool put(struct reader *reader, const char *text)
{
	buffer_string(reader->out, text);
	return true;
}

static bool is_one_of(const struct reader *reader, const char *letters)
{
	return *reader->at && strchr(letters, *reader->at);
}

/* Every recursion goes through here. */
static bool enter(struct reader *reader, production *read)
{
	if (++reader->steps > MAX_STEPS || reader->depth == MAX_NESTING ||
	    reader->out->size > reader->limit || reader->out->failed) {
		reader->steps = MAX_STEPS;
		return false;
	}
	reader->depth++;

	bool sound = read(reader);

	reader->depth--;
	return sound;
}

/* Moves what was written since `middle` ahead of what was written from `first` up to there. */
static bool swap_written(struct reader *reader, size_t first, size_t middle)
{
	struct buffer *out = reader->out;
	size_t size = middle - first;

	if (!buffer_reserve(out, size + 1))
		return false;
	memcpy(out->bytes + out->size, out->bytes + first, size);
	memmove(out->bytes + first, out->bytes + middle, out->size - first);
	return true;
}

static bool read_number(struct reader *reader, uint64_t *number)
{
	const char *first = reader->at;

	for (*number = 0; isdigit((uint8_t)*reader->at) && *number <= UINT32_MAX; reader->at++)
		*number = *number * 10 + (*reader->at - '0');
	return reader->at > first && *number <= UINT32_MAX;
}

static bool copy_run(struct reader *reader, const char *characters)
{
	size_t length = strspn(reader->at, characters);

	buffer_append(reader->out, reader->at, length);
	reader->at += length;
	return length;
}

/* A Q, and a distance back in base 26 whose last digit is in lower case. Moves `*at` past it. */
static const char *referent(const struct reader *reader, const char **at)
{
	const char *mark = *at, *digit = mark + 1;
	uint64_t distance = 0;

	if (*mark != 'Q')
		return NULL;
	for (; *digit >= 'A' && *digit <= 'Z' && distance <= UINT32_MAX; digit++)
		distance = distance * 26 + (*digit - 'A');
	if (*digit < 'a' || *digit > 'z')
		return NULL;
	distance = distance * 26 + (*digit - 'a');
	*at = digit + 1;
	return distance && distance <= (uint64_t)(mark - reader->start) ? mark - distance : NULL;
}

static bool read_again(struct reader *reader, production *read)
{
	const char *after = reader->at, *earlier = referent(reader, &after);

	if (!earlier)
		return false;
	reader->at = earlier;

	bool sound = enter(reader, read);

	reader->at = after;
	return sound;
}

static bool read_modifiers(struct reader *reader)
{
	while ((take(reader, "O") && put(reader, " shared")) || (take(reader, "Ng") && put(reader, " inout")))
		continue;
	return put(reader, take(reader, "x") ? " const" : take(reader, "y") ? " immutable" : "");
}

static bool read_convention(struct reader *reader)
{
	static const char letters[] = "FUWVRY";
	static const char *const words[] = { "",
					     "extern(C) ",
					     "extern(Windows) ",
					     "extern(Pascal) ",
					     "extern(C++) ",
					     "extern(Objective-C) " };

	return is_one_of(reader, letters) && put(reader, words[strchr(letters, *reader->at++) - letters]);
}

static bool read_attributes(struct reader *reader)
{
	static const char letters[] = "abcdefijlm";
	static const char *const words[] = { "pure ",  "nothrow ", "ref ",    "@property ", "@trusted ",
					     "@safe ", "@nogc ",   "return ", "scope ",	    "@live " };

	for (; reader->at[0] == 'N' && reader->at[1] && strchr(letters, reader->at[1]); reader->at += 2)
		put(reader, words[strchr(letters, reader->at[1]) - letters]);
	return true;
}

static bool read_parameters(struct reader *reader)
{
	const char *separator = "";

	for (put(reader, "("); !is_one_of(reader, "XYZ"); separator = ", ") {
		put(reader, separator);
		put(reader, take(reader, "NkM") ? "return scope " : take(reader, "M") ? "scope " : "");
		put(reader, take(reader, "Nk") ? "return " : "");
		put(reader, take(reader, "I") ? "in " : "");
		put(reader, take(reader, "J")	? "out "
			    : take(reader, "K") ? "ref "
			    : take(reader, "L") ? "lazy "
						: "");
		if (!enter(reader, read_type))
			return false;
	}
	put(reader, *reader->at == 'Y' ? separator : "");
	return put(reader, *reader->at++ == 'Z' ? ")" : "...)");
}

/* Its attributes, parameters and result are shown in the opposite order. */
static bool read_function(struct reader *reader)
{
	if (!read_convention(reader))
		return false;

	size_t first = reader->out->size;

	put(reader, " ");
	read_attributes(reader);

	size_t parameters = reader->out->size;

	if (!read_parameters(reader) || !swap_written(reader, first, parameters))
		return false;

	size_t result = reader->out->size;

	return enter(reader, read_type) && swap_written(reader, first, result);
}

/* Reads `later` and then `earlier`, and shows them the other way round. */
static bool read_swapped(struct reader *reader, production *later, production *earlier)
{
	size_t first = reader->out->size;

	if (!later(reader))
		return false;

	size_t middle = reader->out->size;

	return enter(reader, earlier) && swap_written(reader, first, middle);
}

static bool read_length(struct reader *reader)
{
	return put(reader, "[") && copy_run(reader, "0123456789") && put(reader, "]");
}

static bool read_key(struct reader *reader)
{
	return put(reader, "[") && enter(reader, read_type) && put(reader, "]");
}

static bool read_delegate(struct reader *reader)
{
	return (*reader->at == 'Q' ? read_again(reader, read_function) : read_function(reader)) &&
	       put(reader, "delegate");
}

static bool read_list(struct reader *reader, production *item, const char *opening, const char *closing)
{
	uint64_t count;

	if (!read_number(reader, &count))
		return false;
	put(reader, opening);
	for (uint64_t i = 0; i < count; i++)
		if (!put(reader, i ? ", " : "") || !enter(reader, item))
			return false;
	return put(reader, closing);
}

static bool read_type(struct reader *reader)
{
	static const struct {
		const char *code, *before, *after; /* without `after` it holds no further type */
	} plain[] = { { "O", "shared(", ")" },	 { "x", "const(", ")" },     { "y", "immutable(", ")" },
		      { "Ng", "inout(", ")" },	 { "Nh", "__vector(", ")" }, { "A", "", "[]" },
		      { "Nn", "typeof(*null)" }, { "n", "typeof(null)" },    { "zi", "cent" },
		      { "zk", "ucent" } };
	static const char letters[] = "vghstiklmfdeopjqrcbauw";
	static const char *const basic[] = { "void",   "byte",	  "ubyte", "short",  "ushort",	"int",
					     "uint",   "long",	  "ulong", "float",  "double",	"real",
					     "ifloat", "idouble", "ireal", "cfloat", "cdouble", "creal",
					     "bool",   "char",	  "wchar", "dchar" };

	if (is_one_of(reader, letters))
		return put(reader, basic[strchr(letters, *reader->at++) - letters]);
	if (take(reader, "C") || take(reader, "S") || take(reader, "E") || take(reader, "T"))
		return read_qualified(reader);
	if (*reader->at == 'Q')
		return read_again(reader, read_type);
	for (size_t i = 0; i < ARRAY_SIZE(plain); i++)
		if (take(reader, plain[i].code))
			return put(reader, plain[i].before) &&
			       (!plain[i].after || (enter(reader, read_type) && put(reader, plain[i].after)));
	if (take(reader, "G"))
		return read_swapped(reader, read_length, read_type);
	if (take(reader, "H"))
		return read_swapped(reader, read_key, read_type);
	if (take(reader, "D"))
		return read_swapped(reader, read_modifiers, read_delegate);
	if (take(reader, "B"))
		return read_list(reader, read_type, "Tuple!(", ")");
	if (take(reader, "P") && !is_one_of(reader, "FUWVRY"))
		return enter(reader, read_type) && put(reader, "*");
	return read_function(reader) && put(reader, "function");
}

/* `type` is the first letter of the value's type, or 0. */
static bool read_integer(struct reader *reader, char type)
{
	int digits = type == 'a' ? 2 : type == 'u' ? 4 : type == 'w' ? 8 : 0;
	uint64_t number;

	if (!digits && type != 'b')
		return copy_run(reader, "0123456789") && put(reader, type == 'l'		   ? "L"
								     : type == 'm'		   ? "uL"
								     : type && strchr("htk", type) ? "u"
												   : "");
	if (!read_number(reader, &number))
		return false;
	if (type == 'b')
		return put(reader, number ? "true" : "false");
	if (type == 'a' && number >= ' ' && number <= '~')
		buffer_printf(reader->out, "'%c'", (int)number);
	else
		buffer_printf(reader->out, "'\\%c%0*" PRIx64 "'", "xuU"[digits / 4], digits, number);
	return true;
}

static bool read_real(struct reader *reader)
{
	if (take(reader, "NAN"))
		return put(reader, "NaN");
	put(reader, take(reader, "N") ? "-" : "");
	if (take(reader, "INF"))
		return put(reader, "Inf");
	if (!isxdigit((uint8_t)*reader->at))
		return false;
	buffer_printf(reader->out, "0x%c.", *reader->at++);
	copy_run(reader, "0123456789ABCDEF");
	return take(reader, "P") && put(reader, take(reader, "N") ? "p-" : "p") &&
	       copy_run(reader, "0123456789");
}

static bool read_string(struct reader *reader)
{
	static const char controls[] = "\t\n\r\f\v";
	char width = *reader->at++;
	uint64_t length;

	if (!read_number(reader, &length) || !take(reader, "_") ||
	    2 * length > (size_t)(reader->end - reader->at))
		return false;
	for (put(reader, "\""); length--; reader->at += 2, reader->steps++) {
		int byte = (int)strtoul((const char[]){ reader->at[0], reader->at[1], 0 }, NULL, 16);

		if (byte && strchr(controls, byte))
			buffer_printf(reader->out, "\\%c", "tnrfv"[strchr(controls, byte) - controls]);
		else if (byte >= ' ' && byte <= '~')
			buffer_char(reader->out, (char)byte);
		else
			buffer_printf(reader->out, "\\x%.2s", reader->at);
	}
	return put(reader, width == 'a' ? "\"" : width == 'w' ? "\"w" : "\"d");
}

static production read_untyped, read_pair;

static bool read_value(struct reader *reader, char type)
{
	if (take(reader, "n"))
		return put(reader, "null");
	if (take(reader, "i") || (take(reader, "N") && put(reader, "-")) || isdigit((uint8_t)*reader->at))
		return read_integer(reader, type);
	if (take(reader, "e"))
		return read_real(reader);
	if (take(reader, "c"))
		return read_real(reader) && put(reader, "+") && take(reader, "c") && read_real(reader) &&
		       put(reader, "i");
	if (is_one_of(reader, "awd"))
		return read_string(reader);
	if (take(reader, "A"))
		return read_list(reader, type == 'H' ? read_pair : read_untyped, "[", "]");
	if (take(reader, "S"))
		return read_list(reader, read_untyped, "(", ")");
	return take(reader, "f") && enter(reader, read_symbol);
}

static bool read_untyped(struct reader *reader)
{
	return read_value(reader, 0);
}

static bool read_pair(struct reader *reader)
{
	return read_untyped(reader) && put(reader, ":") && read_untyped(reader);
}

/* Only a struct's value is shown with its type. */
static bool read_typed(struct reader *reader)
{
	const char *after = reader->at, *earlier = referent(reader, &after);
	char type = *(earlier ? earlier : reader->at);
	size_t size = reader->out->size;

	if (!enter(reader, read_type))
		return false;
	if (*reader->at != 'S')
		reader->out->size = size;
	return read_value(reader, type);
}

static bool read_counted(struct reader *reader)
{
	uint64_t length;

	if (!read_number(reader, &length) || !length || length > (size_t)(reader->end - reader->at))
		return false;
	if (length == strlen("__ctor") && take(reader, "__ctor"))
		return put(reader, "this");
	if (length == strlen("__dtor") && take(reader, "__dtor"))
		return put(reader, "~this");
	if (length == strlen("__postblit") && take(reader, "__postblitMFZ"))
		return put(reader, "this(this)");
	buffer_append(reader->out, reader->at, length);
	reader->at += length;
	reader->steps += length / 64;
	return true;
}

static bool read_argument(struct reader *reader)
{
	take(reader, "H"); /* it matched a specialisation */
	if (take(reader, "T"))
		return read_type(reader);
	if (take(reader, "V"))
		return read_typed(reader);
	if (take(reader, "X"))
		return read_counted(reader);
	return take(reader, "S") &&
	       (*reader->at == '_' && reader->at[1] == 'D' ? read_symbol : read_qualified)(reader);
}

static bool starts_template(const char *at)
{
	return text_starts_with(at, "__T") || text_starts_with(at, "__U");
}

static bool read_identifier(struct reader *reader)
{
	const char *text = reader->at + strspn(reader->at, "0123456789"), *separator = "";

	if (*reader->at == 'Q')
		return read_again(reader, read_counted);
	if (!starts_template(text))
		return read_counted(reader);
	reader->at = text + strlen("__T");
	if (!enter(reader, read_identifier))
		return false;
	for (put(reader, "!("); !take(reader, "Z"); separator = ", ")
		if (!put(reader, separator) || !enter(reader, read_argument))
			return false;
	return put(reader, ")");
}

static bool starts_identifier(const struct reader *reader)
{
	const char *after = reader->at, *earlier = referent(reader, &after);

	return isdigit((uint8_t)*(earlier ? earlier : reader->at)) || starts_template(reader->at);
}

static bool read_receiver(struct reader *reader)
{
	return !take(reader, "M") || read_modifiers(reader);
}

static bool read_bare_parameters(struct reader *reader)
{
	size_t size = reader->out->size;
	bool sound = read_convention(reader) && read_attributes(reader);

	reader->out->size = size;
	return sound && read_parameters(reader);
}

/* What looks like a function's parameters may be the next argument or parameter of what encloses the name. */
static void read_signature(struct reader *reader, bool of_symbol)
{
	const char *first = reader->at;
	size_t size = reader->out->size;

	read_receiver(reader);
	if (!of_symbol)
		reader->out->size = size;

	size_t middle = reader->out->size;
	bool sound = enter(reader, read_bare_parameters) && *reader->at && swap_written(reader, size, middle);

	reader->at = sound ? reader->at : first;
	if (!sound || (of_symbol && !reader->with_parameters && reader->depth == 1))
		reader->out->size = size;
}

static bool read_path(struct reader *reader, bool of_symbol)
{
	const char *separator = "";

	do {
		/* A 0 is a scope without a name, and __S with a number tells namesakes apart. */
		const char *text = reader->at + strspn(reader->at, "0123456789");
		bool is_hidden = text_starts_with(text, "__S") && isdigit((uint8_t)text[3]);
		size_t size = reader->out->size;

		if (*reader->at == '0') {
			reader->at += strspn(reader->at, "0");
			continue;
		}
		if (!put(reader, separator) || !enter(reader, read_identifier))
			return false;
		if (is_hidden)
			reader->out->size = size;
		else
			separator = ".";
		if (is_one_of(reader, "MFUWVRY"))
			read_signature(reader, of_symbol);
	} while (reader->steps < MAX_STEPS && starts_identifier(reader));
	return separator[0];
}

static bool read_qualified(struct reader *reader)
{
	return read_path(reader, false);
}

/* The type that ends it, a variable's or a function's result, is not shown. */
static bool read_symbol(struct reader *reader)
{
	uint64_t offset;

	/* A thunk moves `this` by an offset. GDC and LDC each mark it in their own way. */
	if (take(reader, "_DTi") || take(reader, "_DThn")) {
		if (!read_number(reader, &offset) || !(take(reader, "_D") || take(reader, "_")))
			return false;
		put(reader, "thunk to ");
	} else if (!take(reader, "_D")) {
		return false;
	}
	if (!read_path(reader, true))
		return false;

	size_t size = reader->out->size;
	bool sound = take(reader, "Z") || (read_receiver(reader) && enter(reader, read_type));

	reader->out->size = size;
	return sound;
}

/* NOLINTEND(misc-no-recursion) */

bool demangle_d(const char *name, bool with_parameters, size_t limit, struct buffer *out)
{
	struct reader reader = {
		name, name, name + strlen(name), out, out->size + limit, .with_parameters = with_parameters
	};

	if (!strcmp(name, "_Dmain"))
		return put(&reader, "D main");

	/* A dot starts the mark of a clone. */
	return enter(&reader, read_symbol) && reader.steps < MAX_STEPS && (!*reader.at || *reader.at == '.');
}
