- id: swallowtail-audit
  name: swallowtail audit
  description: Hold every swallowed exception against the tag registry.
  entry: swallowtail audit
  language: python
  # A change to the registry alone can cause findings, and an unused tag shows only in the whole
  # source. The cache keeps a full run quick.
  pass_filenames: false
  always_run: true
