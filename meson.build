project(
  'sonde',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0.0',
  default_options: [
    'c_std=gnu11',
    'warning_level=2',
    'werror=true',
    'buildtype=debugoptimized',
    'pkgconfig.relocatable=true',
  ],
)

# An installed sonde finds its Java agent by this relative path, so the installation can be moved.
libraries_from_programs = run_command(
  'realpath', '--canonicalize-missing', '--no-symlinks',
  '--relative-to', get_option('prefix') / get_option('bindir'), get_option('prefix') / get_option('libdir'),
  check: true,
).stdout().strip()

cc = meson.get_compiler('c')
is_static = get_option('single_file')
# Prints a file as the elements of a C array.
bytes_of = ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g"']
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DSONDE_VERSION="@0@"'.format(meson.project_version()),
  is_static ? '-DSONDE_IS_STATIC=1' : [],
  '-DSONDE_LIBRARIES_FROM_PROGRAMS="@0@"'.format(libraries_from_programs),
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wmissing-prototypes',
  '-Wformat=2',
  '-Wvla',
  # Tables of options and fields leave their unused members zero.
  '-Wno-missing-field-initializers',
  language: 'c',
)

includes = include_directories('include', 'src')
core_dependencies = [dependency('threads')]
core_sources = []
tool_dependencies = []
tool_sources = []

# In the order of docs/architecture.md. The layers up to engine add to `core`, which libsonde exports a part of;
# the later ones add to `tool`, which only the program links.
subdir('src/base')
subdir('src/arch')
subdir('src/jit')
subdir('src/format')
subdir('src/image')
subdir('src/timeline')
subdir('src/unwind')
subdir('src/runtime')
subdir('src/profile')
subdir('src/engine')
subdir('src/arguments')
subdir('agents/heap')
subdir('src/record')
subdir('src/transform')
subdir('src/query')
subdir('src/analysis')
subdir('src/view')
subdir('src/cli')

libsonde_jit = both_libraries(
  'sonde-jit',
  jit_sources,
  include_directories: includes,
  c_args: '-D_FILE_OFFSET_BITS=64',
  gnu_symbol_visibility: 'hidden',
  link_args: '-Wl,--version-script=' + jit_version_script,
  link_depends: jit_version_script,
  version: '1.0.0',
  install: true,
)
install_headers('include/sonde/elf.h', 'include/sonde/jit.h', subdir: 'sonde')
import('pkgconfig').generate(libsonde_jit, description: 'Tells profilers about JIT code, and writes it as ELF images')

# A JVM cannot load sanitized code, so the agent compiles its own copy of libsonde-jit.
subdir('agents/jvmti')
agent_library = shared_module(
  'sonde-jvmti',
  agent_sources + jit_sources,
  include_directories: includes,
  dependencies: jdk,
  c_args: ['-D_FILE_OFFSET_BITS=64', '-fno-sanitize=all'],
  link_args: ['-fno-sanitize=all', '-Wl,--version-script=' + agent_version_script, '-Wl,-z,defs,-z,nodelete'],
  link_depends: agent_version_script,
  install: true,
)

if is_static
  assert(not is_disabler(jdk), 'The single file carries the Java agent, so it needs a JDK to build')
  tool_sources += custom_target(output: 'agent_library.h', command: [bytes_of, agent_library], capture: true)
endif

core = static_library(
  'core',
  core_sources,
  include_directories: includes,
  dependencies: core_dependencies,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
tool = static_library(
  'tool',
  tool_sources,
  include_directories: includes,
  dependencies: core_dependencies + tool_dependencies,
  gnu_symbol_visibility: 'hidden',
)
internal = declare_dependency(
  include_directories: includes,
  link_with: [tool, core, libsonde_jit.get_static_lib()],
  dependencies: core_dependencies + tool_dependencies,
)

sonde = executable(
  'sonde',
  cli_sources,
  'src/cli/main.c',
  dependencies: internal,
  # glibc makes the linker warn of each function, such as getpwnam, that would load a shared library.
  link_args: is_static ? ['-static-pie', '-Wl,--gc-sections,--wrap=dlopen,--fatal-warnings'] : [],
  install: true,
)

libsonde = shared_library(
  'sonde',
  api_sources,
  include_directories: includes,
  link_with: core,
  dependencies: core_dependencies,
  gnu_symbol_visibility: 'hidden',
  link_args: ['-Wl,--version-script=' + api_version_script, '-Wl,--exclude-libs,ALL'],
  link_depends: api_version_script,
  version: '1.0.0',
  install: true,
)
install_headers('include/sonde/sonde.h', subdir: 'sonde')
import('pkgconfig').generate(libsonde, description: 'Reads perf.data recordings, with named stacks')

subdir('packaging')

if get_option('tests')
  subdir('tests')
  subdir('fuzz')
endif
