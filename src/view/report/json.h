/* A report as one JSON object; docs/reference/report.md lists its keys. */
#pragma once

#include "view/report/sheet.h"

MUST_USE struct error *report_json_write(struct report_sheet *report, int fd);
