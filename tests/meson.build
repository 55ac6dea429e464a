cmocka = dependency('cmocka', required: false)

# The unit test LAYER/NAME is the file LAYER/test_NAME.c, and `meson test NAME` runs it.
# Each entry adds to the arguments of executable(), or replaces them.
unit_tests = {
  'base/base': {},
  'base/parallel': {'link_args': '-Wl,--wrap=pthread_create'},
  'arch/effect': {},
  'jit/jit': {},
  'jit/agent': {'sources': agent_portable_sources, 'include_directories': include_directories('../agents')},
  # This one writes with the internal writer, and reads with the shared library.
  'format/recordings': {'link_with': libsonde},
  'image/image': {},
  'timeline/critical_path': {},
  'timeline/heap': {},
  'timeline/timeline': {},
  'unwind/unwind_aarch64': {},
  'unwind/unwind_cfi': {},
  'unwind/unwind_x86_64': {},
  # This one meets the shared library as its users do. It reads its own code, which must be alike in every build.
  'engine/library': {
    'c_args': ['-g', '-fomit-frame-pointer'],
    'include_directories': includes,
    'link_with': libsonde,
    'dependencies': [dependency('threads'), cmocka],
  },
  'runtime/runtime': {},
  'profile/profile': {},
  'query/query': {},
  'analysis/memory': {},
  'record/record': {},
  'analysis/comparison': {},
  'analysis/stacks': {},
  'view/json': {},
  'record/evidence': {},
  'record/code_log': {},
  'record/processes': {},
  'record/pumps': {},
  'record/stages': {},
}
unit_timeouts = {'recordings': 300}

foreach path, arguments : unit_tests
  layer = path.split('/')[0]
  name = path.split('/')[1]
  if cmocka.found()
    program = executable(
      'test_' + name,
      layer / 'test_' + name + '.c',
      build_by_default: false,
      kwargs: {'dependencies': [internal, cmocka]} + arguments,
    )
    test(name, program, timeout: unit_timeouts.get(name, 120))
  endif
endforeach

test_includes = include_directories('.')
saved_image_sources = files('helpers/saved_image.c')

subdir('tools')
