# yaml-language-server: $schema=../../schemas/chronicle.schema.json
# One dotfile for a desktop and a work laptop that keep their projects in different directories.
version: 1

remotes:
  origin:
    url: git@example.com:me/sessions.git

tokens:
  PROJECTS: ~/code

exclude:
  - ~/clients/**

machines:
  work-mac:
    tokens:
      PROJECTS: ~/Dev
    # Added to the shared patterns.
    exclude:
      - ~/Dev/employer/**
    # The laptop receives only recent sessions.
    materialize:
      max_age: 90d
      max_per_project: 100
