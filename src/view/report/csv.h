/* A report as one CSV table, whose first column is the event. */
#pragma once

#include "view/report/sheet.h"

MUST_USE struct error *report_csv_write(struct report_sheet *report, int fd);
