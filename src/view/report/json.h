/* A report as one JSON object; docs/report.md lists its keys. */
#pragma once

#include "query/table.h"

MUST_USE struct error *report_json_write(const struct table *table, const struct column_list *sort, int fd);
