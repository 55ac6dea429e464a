core_sources += files('arch.c', 'direct_call.c', 'frame_convention.c', 'x86_instruction.c')
tool_sources += files('disassemble.c', 'disassemble_aarch64.c', 'disassemble_x86.c', 'effect.c', 'effect_x86.c')
tool_sources += files('access.c', 'access_aarch64.c', 'access_trace.c', 'access_x86.c')
tool_sources += files('lift_aarch64.c', 'lift_x86.c')
tool_dependencies += [
  # With `static: false`, Meson would not look where a cross build's link arguments point.
  cc.find_library('Zydis', has_headers: 'Zydis/Zydis.h', kwargs: is_static ? {'static': true} : {}),
  dependency('capstone').partial_dependency(compile_args: true, link_args: is_static),
  cc.find_library('dl', required: false),
]
