{ config, ... }:
{
  home.stateVersion = "26.05";

  # Make the key with `age-keygen`, and put it under `chronicle-key` with `sops secrets.yaml`.
  sops = {
    age.keyFile = "${config.xdg.configHome}/sops/age/keys.txt";
    defaultSopsFile = ./secrets.yaml;
    secrets.chronicle-key = { };
  };

  services.chronicle = {
    enable = true;
    hooks = {
      enable = true;
      agents = [ "claude" ];
    };
    settings = {
      remotes.origin.url = "git@github.com:me/sessions.git";
      exclude = [ "~/clients/**" ];
      encryption = {
        # Replace this with the public half of your key.
        recipients = [ "age10y0seecjv37fqg98x8t4g95g4aqhyp4hnvz6ccuj8rl3af99y95q4gdtmp" ];
        identity = config.sops.secrets.chronicle-key.path;
      };
    };
  };
}
