cli_sources = files(
  'console.c',
  'help.c',
  'main.c',
  'options.c',
)
