core_dependencies += dependency('libzstd')
core_sources += files(
  'encode.c',
  'event.c',
  'event_name.c',
  'features.c',
  'header.c',
  'inflater.c',
  'input.c',
  'jitdump.c',
  'kallsyms.c',
  'metadata.c',
  'perf_map.c',
  'reader.c',
  'record.c',
  'sample.c',
  'writer.c',
  'writer_features.c',
)
