# A container's host name is random, so all containers share this name.
machine: devcontainer

remotes:
  # The container receives everything on this remote, so give it a repository of its own.
  origin:
    url: git@github.com:me/container-sessions.git
