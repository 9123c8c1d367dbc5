- id: reframe-envres-lint
  name: reframe-envres lint
  description: Check a ReFrame site's resources and policy. Name the site with args.
  entry: reframe-envres lint
  language: python
  pass_filenames: false
  types_or: [python, yaml]
