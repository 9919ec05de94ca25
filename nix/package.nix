{
  lib,
  stdenv,
  rustPlatform,
  installShellFiles,
}:
let
  crate = (lib.importTOML ../Cargo.toml).package;
in
rustPlatform.buildRustPackage {
  pname = crate.name;
  inherit (crate) version;

  src = lib.fileset.toSource {
    root = ../.;
    fileset = lib.fileset.unions [
      ../Cargo.lock
      ../Cargo.toml
      ../schemas
      ../src
    ];
  };
  cargoLock.lockFile = ../Cargo.lock;

  # Cargo requires a file for each target in Cargo.toml, even if that target is not built.
  postPatch = ''
    mkdir benches tests
    touch benches/sync.rs tests/slow.rs
  '';

  cargoBuildFlags = [ "--bin=chronicle" ];
  # The flake's `checks` run the tests, from `tests.nix`.
  doCheck = false;

  nativeBuildInputs = [ installShellFiles ];

  postInstall = lib.optionalString (stdenv.buildPlatform.canExecute stdenv.hostPlatform) ''
    $out/bin/chronicle man --dir manual
    installManPage manual/*.1
    for shell in bash fish zsh; do
      $out/bin/chronicle completions $shell >completions.$shell
      installShellCompletion --cmd chronicle --$shell completions.$shell
    done
  '';

  meta = {
    inherit (crate) description;
    license = lib.licenses.mit;
    mainProgram = "chronicle";
    platforms = lib.platforms.linux ++ lib.platforms.darwin;
  };
}
