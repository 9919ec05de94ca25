{ pkgs, ... }:
{
  home = {
    username = "bob";
    homeDirectory = "/home/bob";
  };

  services.chronicle = {
    watch.enable = true;
    sshAuthSock = "$XDG_RUNTIME_DIR/ssh-agent";
    extraPackages = [ pkgs.libnotify ];
    settings = {
      tokens.PROJECTS = "~/code";
      on_failure = ''notify-send chronicle "$CHRONICLE_FAILURE"'';
    };
  };
}
