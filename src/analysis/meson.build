tool_sources += files(
  'call_graph.c',
  'call_tree.c',
  'hotspots.c',
  'labels.c',
  'sort_keys.c',
  'task_names.c',
)
