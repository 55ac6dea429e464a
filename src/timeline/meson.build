core_sources += files(
  'jit_index.c',
  'jit_line_tables.c',
  'jit_sources.c',
  'object.c',
  'range_history.c',
  'space.c',
  'tasks.c',
  'timeline.c',
)
