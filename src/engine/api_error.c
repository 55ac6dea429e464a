/* A public error is an internal one under another name. */
#include "engine/api.h"

static const struct error *unwrap(const struct sonde_error *error)
{
	return (const struct error *)error;
}

enum sonde_error_kind sonde_error_code(const struct sonde_error *error)
{
	switch (unwrap(error)->kind) {
	case ERROR_NO_MEMORY:
		return SONDE_ERROR_NO_MEMORY;
	case ERROR_SYSTEM:
		return SONDE_ERROR_SYSTEM;
	case ERROR_FORMAT:
		return SONDE_ERROR_FORMAT;
	case ERROR_USAGE:
		return SONDE_ERROR_USAGE;
	case ERROR_UNAVAILABLE:
		break;
	}
	return SONDE_ERROR_UNAVAILABLE;
}

int sonde_error_errno(const struct sonde_error *error)
{
	return unwrap(error)->errnum;
}

const char *sonde_error_message(const struct sonde_error *error)
{
	return unwrap(error)->message;
}

const char *sonde_error_cure(const struct sonde_error *error)
{
	return unwrap(error)->cure;
}

void sonde_error_free(struct sonde_error *error)
{
	error_destroy((struct error *)error);
}
