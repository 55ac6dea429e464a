/* A sheet's cells as members of JSON objects. A cell that is not known is left out. */
#pragma once

#include "view/json.h"
#include "view/table/sheet.h"

/* Adds the row's cells to the object that is open. */
void json_table_cells(struct json *json, const struct sheet *sheet, size_t row);
