# yaml-language-server: $schema=../../schemas/chronicle.schema.json
# For a timer, which has no SSH agent and none of your shell's variables: keys and directories are named.
version: 1
machine: build-box

remotes:
  origin:
    url: https://example.com/me/sessions.git
    token_file: ~/.config/chronicle/token
  nas:
    url: nas:backups/sessions.git
    branch: history
    ssh_command: ssh -i ~/.ssh/chronicle -o IdentitiesOnly=yes

agents:
  claude:
    root: ~/.config/claude
  claude-work:
    kind: claude
    root: ~/.claude-work
  pi:
    enabled: false

canonicalization:
  level: fields
