tool_sources += files(
  'call_graph.c',
  'hotspots.c',
  'labels.c',
  'paths.c',
  'sort_keys.c',
  'task_names.c',
)
