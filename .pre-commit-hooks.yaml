# `identify` has no tag for .asc or .cce, so the hooks match text files by name. kernlint itself skips the PGP and
# AsciiDoc files among them.
- id: kernlint
  name: kernlint
  description: Report what makes an Ascend C or Triton kernel slow or wrong.
  entry: kernlint --force-exclude
  language: python
  types: [text]
  files: &kernels \.(asc|cce|cpp|cc|cxx|h|hpp|hh|inl|inc|py|c|s|S)$
  require_serial: true

- id: kernlint-fix
  name: kernlint --fix
  description: Apply the rewrites that kernlint can verify. This compiles and runs the kernels.
  entry: kernlint --force-exclude --fix
  language: python
  types: [text]
  files: *kernels
  require_serial: true

- id: kernlint-fix-triton
  name: kernlint --fix
  description: Like kernlint-fix, with the libraries that it takes to verify Triton fixes.
  entry: kernlint --force-exclude --fix
  language: python
  additional_dependencies: [".[torch]"]
  types: [text]
  files: *kernels
  require_serial: true
