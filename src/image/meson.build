core_sources += files(
  'code.c',
  'debug_file.c',
  'decompress.c',
  'demangle.c',
  'elf_file.c',
  'elf_symbols.c',
  'image.c',
  'kernel.c',
  'locate.c',
  'paged_file.c',
  'plt.c',
  'segments.c',
  'sort.c',
  'symbol_table.c',
)
core_dependencies += [
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
  dependency('libdeflate'),
  dependency('liblzma'),
  dependency('libzstd'),
]
