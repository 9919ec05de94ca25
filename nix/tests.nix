# Runs the tests that work in the build sandbox. They use the debug profile, which links without LTO.
{
  lib,
  rustPlatform,
  age,
  git,
  zstd,
}:
rustPlatform.buildRustPackage {
  pname = "chronicle-tests";
  inherit ((lib.importTOML ../Cargo.toml).package) version;

  src = lib.fileset.toSource {
    root = ../.;
    fileset = lib.fileset.unions [
      ../Cargo.lock
      ../Cargo.toml
      ../README.md
      ../benches
      ../docs
      ../examples
      ../schemas
      ../src
      ../tests
    ];
  };
  cargoLock.lockFile = ../Cargo.lock;

  buildType = "debug";
  nativeCheckInputs = [
    age
    git
    zstd
  ];

  cargoTestFlags = [
    "--lib"
    "--test=integration"
  ];
  # These filters select the unit tests and three suites. The other suites need servers, namespaces or a scheduler.
  checkFlags = [
    "tests::"
    "canonical::"
    "manifest::"
    "secrets::"
  ];

  installPhase = "touch $out";
}
