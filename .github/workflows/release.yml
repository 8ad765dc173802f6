name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: Compare the tag with the version
        if: github.ref_type == 'tag'
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml

  # Building the EC2 SDK takes about 9 GB of memory. GitHub gives private repositories smaller runners than that.
  linux:
    needs: version
    strategy:
      fail-fast: false
      matrix:
        include:
          - {target: linux-amd64, runner: ubuntu-24.04}
          - {target: linux-arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    # A build on Debian 12 needs no newer glibc than Amazon Linux 2023 has. `cargo xtask dist` checks that.
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: cargo build --locked --release --package kedger
      - run: target/release/kedger version
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: target/release/kedger

  macos:
    needs: version
    strategy:
      fail-fast: false
      matrix:
        include:
          - {target: darwin-amd64, triple: x86_64-apple-darwin}
          - {target: darwin-arm64, triple: aarch64-apple-darwin}
    # The arm64 runner has too little memory.
    runs-on: macos-15-intel
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --target ${{ matrix.triple }}
      - run: cargo +1.95 build --locked --release --package kedger --target ${{ matrix.triple }}
      - run: target/${{ matrix.triple }}/release/kedger version
        if: matrix.target == 'darwin-amd64'
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: target/${{ matrix.triple }}/release/kedger

  package:
    needs: [linux, macos]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: builds
      - run: rustup toolchain install 1.95 --profile minimal
      - name: Package
        run: |
          chmod +x builds/linux-amd64/kedger
          cargo +1.95 xtask dist --binary builds/linux-amd64/kedger \
            --also linux-arm64=builds/linux-arm64/kedger \
            --also darwin-amd64=builds/darwin-amd64/kedger \
            --also darwin-arm64=builds/darwin-arm64/kedger
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: target/dist/
      - name: Draft the release
        if: github.ref_type == 'tag'
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes target/dist/*
