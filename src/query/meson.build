tool_sources += files(
  'arrangement.c',
  'column.c',
  'columns/branch.c',
  'columns/code.c',
  'columns/figure.c',
  'columns/task.c',
  'columns/tracepoint.c',
  'grouping.c',
  'keys.c',
  'registry.c',
  'table.c',
  'where.c',
)
