jit_sources = files(
  'arguments.c',
  'bytes.c',
  'debug_info.c',
  'debug_line.c',
  'dump_file.c',
  'eh_frame.c',
  'elf.c',
  'elf_tables.c',
  'jit.c',
  'output.c',
  'records.c',
)
jit_version_script = meson.current_source_dir() / 'libsonde-jit.map'
