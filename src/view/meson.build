tool_sources += files(
  'attr.c',
  'header.c',
)
