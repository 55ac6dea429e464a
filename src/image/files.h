/* The files that an image has drawn on so far, under the names by which an image looks in an archive. */
#pragma once

#include "format/archive_writer.h"
#include "image/image.h"

/* What each binary or debug file in an archive is, by its name there. Zeroed, it is empty and ready. */
typedef MAP(struct fingerprint) packed_files;

/* A file that changed since it was opened is an error. */
MUST_USE struct error *image_pack(struct image *image, struct archive_writer *writer, packed_files *packed);
