doc_directory = get_option('datadir') / 'doc/sonde'
install_data('../README.md', '../CHANGELOG.md', '../LICENSE', install_dir: doc_directory)
install_subdir('../docs', install_dir: doc_directory)
install_subdir('../examples', install_dir: doc_directory)

# Man pages and completion are made from what `sonde help --format json` prints, so sonde has to run here.
# A sanitized one may die at the start, where the kernel randomises addresses by many bits.
describer = disabler()
if get_option('native_sonde') != ''
  describer = find_program(get_option('native_sonde'), native: true)
elif not meson.is_cross_build() and get_option('b_sanitize') == 'none'
  describer = sonde
endif
summary('Man pages and completion', not is_disabler(describer), bool_yn: true)

python = find_program('python3', native: true)
commands = custom_target(output: 'commands.json', command: [describer, 'help', '--format', 'json'], capture: true)

# Meson must know the names beforehand. man_pages.py fails if they are not those of the commands.
pages = ['sonde.1']
foreach command : [
  'annotate', 'archive', 'buildid-cache', 'buildid-list', 'data', 'diff', 'doctor', 'evlist', 'export', 'inject',
  'list', 'mem', 'record', 'report', 'script', 'sharing', 'stat', 'top', 'values',
]
  pages += 'sonde-@0@.1'.format(command)
endforeach
custom_target(
  'man-pages',
  input: ['man_pages.py', commands],
  output: pages,
  command: [python, '-B', '@INPUT@', '@OUTPUT@'],
  depend_files: 'description.py',
  install: true,
  install_dir: get_option('mandir') / 'man1',
)
custom_target(
  'completion',
  input: ['completion.py', commands, 'completion.bash'],
  output: ['sonde', '_sonde'],
  command: [python, '-B', '@INPUT@', '@OUTPUT@'],
  depend_files: 'description.py',
  install: true,
  install_dir: [get_option('datadir') / 'bash-completion/completions', get_option('datadir') / 'zsh/site-functions'],
)
