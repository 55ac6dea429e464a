tool_sources += files(
  'annotation.c',
  'annotation_code.c',
  'annotation_functions.c',
  'annotation_search.c',
  'call_graph.c',
  'call_tree.c',
  'hotspots.c',
  'labels.c',
  'selection.c',
  'sort_keys.c',
  'source_files.c',
  'task_names.c',
)
