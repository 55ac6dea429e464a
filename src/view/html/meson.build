# A script comes after those whose constants it reads while it loads.
html_scripts = files(
  'scripts/format.js',
  'scripts/dom.js',
  'scripts/profile.js',
  'scripts/states.js',
  'scripts/state.js',
  'scripts/costs.js',
  'scripts/search.js',
  'scripts/boxes.js',
  'scripts/tooltip.js',
  'scripts/state_rows.js',
  'scripts/arrows.js',
  'scripts/timeline.js',
  'scripts/flame.js',
  'scripts/table.js',
  'scripts/functions.js',
  'scripts/code.js',
  'scripts/waits.js',
  'scripts/state_bar.js',
  'scripts/details.js',
  'scripts/values.js',
  'scripts/sharing.js',
  'scripts/heading.js',
  'scripts/views.js',
  'scripts/matches.js',
  'scripts/keys.js',
  'scripts/address.js',
  'scripts/main.js',
)

tool_sources += files(
  'code.c',
  'facts.c',
  'functions.c',
  'numbers.c',
  'page.c',
  'states.c',
)
tool_sources += custom_target(
  input: [files('embed.py', 'page.html', 'theme.css', 'page.css'), html_scripts],
  output: 'template.c',
  command: [find_program('python3'), '@INPUT@', '@OUTPUT@'],
)
