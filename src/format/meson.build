core_sources += files(
  'encode.c',
  'kallsyms.c',
  'writer.c',
  'writer_features.c',
)
