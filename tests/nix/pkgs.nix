# A stub of nixpkgs, whose builders run with the host's bash and tools.
{ chronicle, system }:
let
  runCommand =
    name: attributes: script:
    derivation (
      {
        inherit name;
        system = builtins.currentSystem;
        builder = "/bin/bash";
        # Nix kills a builder that closes its output, so bash must outlive the last command.
        args = [
          "-euo"
          "pipefail"
          "-c"
          "${script}\nexit"
        ];
        PATH = "/usr/bin:/bin";
      }
      // attributes
    );
  empty = name: runCommand name { } "mkdir $out";
  isDarwin = builtins.match ".*-darwin" system != null;
  hostPlatform = {
    inherit system isDarwin;
    isLinux = !isDarwin;
  };
in
rec {
  inherit runCommand;
  stdenv = hostPlatform // {
    inherit hostPlatform;
  };

  writeTextFile =
    {
      name,
      text,
      destination ? "",
      executable ? false,
      ...
    }:
    runCommand name { inherit text destination executable; } ''
      install -D -m "$([ "$executable" ] && echo 555 || echo 444)" <(printf %s "$text") "$out$destination"
    '';
  writeText = name: text: writeTextFile { inherit name text; };
  writeShellScript =
    name: text:
    writeTextFile {
      inherit name;
      text = "#!/bin/bash\n${text}";
      executable = true;
    };

  # Only `nix/package.nix` is called this way, and the binary under test replaces it.
  callPackage =
    _: _:
    runCommand "chronicle-0" { } "mkdir -p $out/{bin,share}; ln -s '${chronicle}' $out/bin/chronicle";
  coreutils = runCommand "coreutils" { } "mkdir $out; ln -s /usr/bin $out/bin";
  git = empty "git";
  jq = empty "jq";
  libnotify = empty "libnotify";
  openssh = empty "openssh";
}
