cli_sources = files(
  'console.c',
  'help.c',
  'input.c',
  'inspect.c',
  'main.c',
  'options.c',
  'record.c',
  'record_options.c',
  'shell_words.c',
)
