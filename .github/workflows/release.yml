# Builds the packages of a tag as artifacts. It publishes nothing.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  glibc:
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm]
        # An extension suits only the PHP version that it was built with.
        php: ["8.2", "8.3", "8.4", "8.5"]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: shivammathur/setup-php@v2
        with:
          php-version: ${{ matrix.php }}
      - run: rustup update stable && rustup default stable
      - run: make dist --old-file=php-headers
      - uses: actions/upload-artifact@v4
        with:
          name: glibc-${{ runner.arch }}-php${{ matrix.php }}
          path: dist/

  musl:
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - name: Build in Alpine
        run: |
          docker run --rm -v "$PWD:/source" -w /source -e RUSTFLAGS=-Ctarget-feature=-crt-static rust:alpine sh -ec '
            apk add bash build-base clang-dev git npm patchelf php84-dev py3-pip
            git config --global --add safe.directory /source
            export MATURIN_PEP517_ARGS="--compatibility musllinux_1_2"
            PHP=/usr/bin/php84 PHP_CONFIG=/usr/bin/php-config84 tools/dist-native so'
      - uses: actions/upload-artifact@v4
        with:
          name: musl-${{ runner.arch }}-php8.4
          path: dist/

  desktop:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: macos-15, php-library: dylib }
          - { os: macos-15-intel, php-library: dylib }
          # PHP's calling convention on Windows needs a nightly Rust.
          - { os: windows-2025, php-library: "" }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: shivammathur/setup-php@v2
        if: matrix.php-library
        with:
          php-version: "8.4"
      - run: rustup update stable && rustup default stable
        shell: bash
      - run: tools/dist-native ${{ matrix.php-library }}
        shell: bash
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist/
