tool_sources += files(
  'column.c',
  'columns/branch.c',
  'columns/code.c',
  'columns/task.c',
  'grouping.c',
  'keys.c',
  'registry.c',
  'table.c',
  'where.c',
)
