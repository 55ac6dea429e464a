core_sources += files(
  'builder.c',
  'data.c',
  'dictionary.c',
  'filter.c',
  'latency.c',
  'merge.c',
  'profile.c',
  'selection.c',
  'slices.c',
  'task_names.c',
  'unnamed.c',
  'window.c',
)
