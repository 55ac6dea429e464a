# sonde carries the library within itself, so it is there wherever sonde is. Elsewhere --heap is refused.
heap_library_command = ['echo', '0']
if host_machine.cpu_family() in ['x86_64', 'aarch64']
  # The single file meets older C libraries, where a program would not start if the library asked for a symbol's
  # newer version. So there it asks for no version, and names the libraries that had its functions before glibc 2.34.
  heap_libc_arguments = ['-Wl,-z,defs']
  if is_static
    heap_libc_arguments = ['-nolibc', '-l:libc_nonshared.a', '-Wl,--no-as-needed,-l:libdl.so.2,-l:libpthread.so.0,--as-needed']
  endif
  # No sanitizer may come into the target. Exceptions pass through the operators, and mmap must keep its name.
  heap_library = shared_module(
    'sonde-heap',
    files('blocks.c', 'budget.c', 'channel.c', 'malloc.c', 'mappings.c', 'operators.c', 'sampler.c', 'seccomp.c',
          'stack.c', 'start.c', 'system.c'),
    include_directories: includes,
    gnu_symbol_visibility: 'hidden',
    c_args: ['-O2', '-g0', '-fno-sanitize=all', '-fexceptions', '-U_FILE_OFFSET_BITS'],
    link_args: ['-fno-sanitize=all', '-Wl,-z,now,-z,separate-code', heap_libc_arguments],
    override_options: ['b_coverage=false', 'b_lto=false'],
  )
  heap_library_command = [bytes_of, heap_library]
endif
heap_library_bytes = custom_target(output: 'heap_library.h', command: heap_library_command, capture: true)
