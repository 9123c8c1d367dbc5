- id: reframe-envres-lint
  name: reframe-envres lint
  description: Check a ReFrame site's resources and policy. Name the site with args.
  entry: reframe-envres lint
  language: python
  pass_filenames: false
  types_or: [python, yaml]
- id: reframe-envres-headers
  name: reframe-envres explain --against
  description: Show what a change does to the jobs. Name the site and --against FILE with args.
  entry: reframe-envres explain
  language: python
  pass_filenames: false
  always_run: true
