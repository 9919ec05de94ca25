name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  # A fixed version keeps new lints from failing unrelated changes.
  RUSTUP_TOOLCHAIN: "1.96"

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - uses: Swatinem/rust-cache@v2
      - run: cargo fmt --check
      - run: cargo clippy --locked --all-targets -- -D warnings
      - run: examples/demo.sh
      - name: Test on Linux
        if: runner.os == 'Linux'
        run: |
          sudo CI=1 .ci/install-packages age zstd jq tmux faketime strace rsync openssh-server python3-fusepy
          tests/run
      # Most of the slow suites use programs that only Linux has.
      - name: Test on macOS
        if: runner.os == 'macOS'
        run: |
          brew install age zstd tmux
          cargo test --locked --no-fail-fast -- --skip under_faketime::
          cargo test --locked --test slow -- keys:: macos:: conformance:: --skip system_calls::

  nix:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: cachix/install-nix-action@v31
      - run: nix flake check --print-build-logs

  build:
    if: github.ref_type == 'tag'
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo build --locked --release
      - name: Check the binary
        run: |
          test "$(target/release/chronicle --version)" = "chronicle ${GITHUB_REF_NAME#v}"
          CHRONICLE="$PWD/target/release/chronicle" examples/demo.sh
      - name: Create the archive
        env:
          TARGET: ${{ matrix.target }}
        run: tar -czf "chronicle-$GITHUB_REF_NAME-$TARGET.tar.gz" LICENSE README.md -C target/release chronicle
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: chronicle-*.tar.gz
          if-no-files-found: error

  release:
    needs: [test, nix, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Attach the binaries
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum chronicle-*.tar.gz >SHA256SUMS
          gh release view "$GITHUB_REF_NAME" >/dev/null 2>&1 ||
            gh release create "$GITHUB_REF_NAME" --verify-tag --draft --generate-notes
          gh release upload "$GITHUB_REF_NAME" --clobber chronicle-*.tar.gz SHA256SUMS
