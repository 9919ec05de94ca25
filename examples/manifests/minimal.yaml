# yaml-language-server: $schema=../../schemas/chronicle.schema.json
# Syncs every built-in agent through one private repository.
remotes:
  origin:
    url: git@example.com:me/sessions.git
