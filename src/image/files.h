/* The files that an image has drawn on so far, under the names by which an image looks in an archive. */
#pragma once

#include "format/archive_writer.h"
#include "image/image.h"

/* A file that changed since it was opened is an error. */
MUST_USE struct error *image_pack(struct image *image, struct archive_writer *writer);
