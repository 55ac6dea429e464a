fs = import('fs')

# The JDK that $JAVA_HOME names, else the one that javac belongs to.
jdk_homes = [run_command('sh', '-c', 'printf %s "${JAVA_HOME-}"', check: true).stdout()]
javac = find_program('javac', native: true, required: false)
if javac.found()
  jdk_homes += fs.parent(fs.parent(run_command('readlink', '-f', javac.full_path(), check: true).stdout().strip()))
endif

jdk = disabler()
foreach home : jdk_homes
  if home != '' and fs.is_file(home / 'include/jvmticmlr.h')
    jdk = declare_dependency(compile_args: ['-isystem' + home / 'include', '-isystem' + home / 'include/linux'])
    break
  endif
endforeach
summary('Java agent (needs a JDK)', not is_disabler(jdk), bool_yn: true)

agent_portable_sources = files('code_cache.c', 'frames.c') + java_names_source
agent_sources = files('agent.c', 'method.c') + agent_portable_sources
agent_version_script = meson.current_source_dir() / 'agent.map'
