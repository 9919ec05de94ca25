{
  home = {
    username = "me";
    homeDirectory = "/home/me";
    stateVersion = "26.05";
  };

  services.chronicle = {
    enable = true;
    # An empty private repository.
    settings.remotes.origin.url = "git@github.com:me/sessions.git";
    hooks = {
      enable = true;
      # Any of claude, codex, gemini, opencode and pi.
      agents = [ "claude" ];
    };
  };
}
