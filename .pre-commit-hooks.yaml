- id: swallowtail-audit
  name: swallowtail audit
  description: Hold every swallowed exception against the tag registry.
  entry: swallowtail audit
  language: python
  # pre-commit always installs this folder's distribution. These arguments to pip give it the light
  # install's dependencies in place of its own.
  additional_dependencies: [--no-deps, --requirement=light/requirements.txt]
  # A change to the registry alone can cause findings, and an unused tag shows only in the whole
  # source. The cache keeps a full run quick.
  pass_filenames: false
  always_run: true
