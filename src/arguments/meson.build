tool_sources += files(
  'body.c',
  'code.c',
  'passing.c',
  'prologue.c',
  'scalars.c',
)
