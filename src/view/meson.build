tool_sources += files(
  'attr.c',
  'dump.c',
  'dump_sample.c',
  'header.c',
  'stats.c',
)
