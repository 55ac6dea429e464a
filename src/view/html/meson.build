tool_sources += files(
  'page.c',
)
