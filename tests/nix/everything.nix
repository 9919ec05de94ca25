# Every option that all the evaluators have, with values that need escaping.
{ pkgs, ... }:
{
  services.chronicle = {
    watch.enable = true;
    extraPackages = [ pkgs.libnotify ];
    environment.WORK = "/mnt/it's 100% $work";
    sshAuthSock = "~/.ssh/agent $USER";
    settings = {
      machine = "Laptop";
      remotes.origin.url = "git@example.com:me/sessions.git";
      tokens.WORK = "$WORK/code";
      schedule = {
        interval = "1h";
        timeout = "0.5h 1min";
      };
      machines.laptop.schedule.interval = "2m 30s";
    };
  };
}
