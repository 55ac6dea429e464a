core_sources += files(
  'arena.c',
  'buffer.c',
  'build_id.c',
  'clock.c',
  'error.c',
  'file.c',
  'id_table.c',
  'interner.c',
  'notes.c',
  'parallel.c',
  'text.c',
  'vector.c',
)
