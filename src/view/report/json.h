/* A report as one JSON object; docs/report.md lists its keys. */
#pragma once

#include "analysis/hotspots/hotspots.h"

MUST_USE struct error *report_json_write(const struct engine *engine, const struct hotspots *hotspots,
					 const struct sort_keys *sort, int fd);
