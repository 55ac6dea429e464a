cli_sources = files(
  'console.c',
  'help.c',
  'input.c',
  'inspect.c',
  'main.c',
  'options.c',
  'pager.c',
  'record.c',
  'record_options.c',
  'report.c',
  'script.c',
  'shell_words.c',
)
