tool_sources += files(
  'graph_text.c',
  'json.c',
  'report_json.c',
  'report_text.c',
)
