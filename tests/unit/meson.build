cmocka = dependency('cmocka', required: false, disabler: true)

unit_tests = [
  'base',
  'effect',
  'record',
  'timeline',
  'unwind_aarch64',
  'unwind_cfi',
  'unwind_x86_64',
  'image',
]

foreach name : unit_tests
  program = executable(
    'test_' + name,
    'test_' + name + '.c',
    dependencies: [internal, cmocka],
    build_by_default: false,
  )
  test(name, program, timeout: 120)
endforeach

test(
  'parallel',
  executable(
    'test_parallel',
    'test_parallel.c',
    link_args: '-Wl,--wrap=pthread_create',
    dependencies: [internal, cmocka],
    build_by_default: false,
  ),
  timeout: 120,
)
test(
  'jit',
  executable('test_jit', 'test_jit.c', dependencies: [internal, cmocka], build_by_default: false),
  timeout: 120,
)
test(
  'agent',
  executable(
    'test_agent',
    'test_agent.c',
    agent_portable_sources,
    include_directories: include_directories('../../agents'),
    dependencies: [internal, cmocka],
    build_by_default: false,
  ),
)

# This one meets the shared library as its users do.
test(
  'library',
  executable(
    'test_library',
    'test_library.c',
    include_directories: includes,
    link_with: libsonde,
    dependencies: [dependency('threads'), cmocka],
    build_by_default: false,
  ),
  timeout: 120,
)

# This one writes with the internal writer, and reads with the shared library.
test(
  'recordings',
  executable(
    'test_recordings',
    'test_recordings.c',
    link_with: libsonde,
    dependencies: [internal, cmocka],
    build_by_default: false,
  ),
  timeout: 300,
)
