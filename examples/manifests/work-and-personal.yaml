# yaml-language-server: $schema=../../schemas/chronicle.schema.json
# Work history goes only to the employer's repository, and all other history only to your own.
version: 1

remotes:
  work:
    url: git@github.com:acme/alice-sessions.git
    # Repositories match wherever they are cloned. The path covers directories without one.
    include: &work
      - github.com/acme/**
      - ~/work
  personal:
    url: git@github.com:alice/sessions.git
    exclude: *work

# A clone in these directories gets its sessions before any agent has run in it.
projects:
  roots: [~/src, ~/work]

machines:
  home-desktop:
    # This machine archives and searches everything, and writes only your own projects.
    materialize:
      projects: [github.com/alice/**, ~/notes]
