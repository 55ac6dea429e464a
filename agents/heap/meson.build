# sonde carries the library within itself, so it is there wherever sonde is. Elsewhere --heap is refused.
heap_library_command = ['echo', '0']
if host_machine.cpu_family() in ['x86_64', 'aarch64']
  # No sanitizer may come into the target. Exceptions pass through the operators, and mmap must keep its name.
  heap_library = shared_module(
    'sonde-heap',
    files('blocks.c', 'budget.c', 'channel.c', 'malloc.c', 'mappings.c', 'operators.c', 'sampler.c', 'seccomp.c',
          'stack.c', 'start.c', 'system.c'),
    include_directories: includes,
    gnu_symbol_visibility: 'hidden',
    c_args: ['-O2', '-g0', '-fno-sanitize=all', '-fexceptions', '-U_FILE_OFFSET_BITS'],
    link_args: ['-fno-sanitize=all', '-Wl,-z,now,-z,separate-code,-z,defs'],
    override_options: ['b_coverage=false', 'b_lto=false'],
  )
  heap_library_command = ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g"', heap_library]
endif
heap_library_bytes = custom_target(output: 'heap_library.h', command: heap_library_command, capture: true)
