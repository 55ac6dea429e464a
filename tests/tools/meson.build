executable('image_probe', 'image_probe.c', dependencies: internal)
executable('cfi_probe', 'cfi_probe.c', dependencies: internal)
executable('step_probe', 'step_probe.c', dependencies: internal)
executable('x86_probe', 'x86_probe.c', dependencies: internal)
executable('spin_jit', '../../examples/spin_jit.c', include_directories: includes, link_with: libsonde_jit.get_static_lib())

executable(
  'runtime_probe',
  files('runtime_probe.c', 'tracee.c') + saved_image_sources,
  include_directories: test_includes,
  dependencies: internal,
  link_args: '-Wl,--wrap=memory_read,--wrap=memory_read_uncached,--wrap=memory_append,--wrap=memory_append_string',
)

# sonde with one more column.
executable(
  'sonde_with_column',
  'added_column.c',
  objects: sonde.extract_all_objects(recursive: false),
  dependencies: internal,
  link_args: '-Wl,--wrap=column_registry_find,--wrap=column_registry_parse',
)

# sonde with synthetic ring buffers.
executable(
  'sonde_with_rings',
  'many_rings.c',
  objects: sonde.extract_all_objects(recursive: false),
  include_directories: test_includes,
  dependencies: internal,
  link_args: '-Wl,--wrap=pumps_plan,--wrap=counters_stop,--wrap=parallel_for,--wrap=pthread_create',
)

# The guest tests cross-compile this themselves. Here it meets the warnings and the linter.
static_library('guest_recorder', '../helpers/guest_recorder.c', include_directories: includes)
