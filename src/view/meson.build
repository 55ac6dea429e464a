tool_sources += files(
  'attr.c',
  'dump.c',
  'dump_sample.c',
  'graph_text.c',
  'header.c',
  'json.c',
  'report_json.c',
  'report_text.c',
  'stats.c',
)
