# UNTESTED: this workflow passes actionlint, but has never run. Nor have the Windows and macOS
# builds, anywhere. It makes a draft release, so that a person tries each bundle before it goes out.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  bundle:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest on offer, since a bundle needs the glibc that it was built with.
          - { os: ubuntu-22.04, program: dist/affreview/affreview }
          - { os: windows-2025, program: dist/affreview/affreview.exe }
          - { os: macos-15, program: dist/affreview.app/Contents/MacOS/affreview, options: --gpu metal }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    defaults:
      run:
        shell: bash
    env:
      PROGRAM: ${{ matrix.program }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      - name: Install the libraries that Qt links to, and the check's tools
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          grep -v '^#' packaging/bundling/debian-packages.txt |
            xargs sudo apt-get install -y --no-install-recommends

      - name: Install affreview
        run: python -m pip install ".[bundle]"
        env:
          CMAKE_ARGS: -DLLAVA_BUILD=OFF

      - name: Build
        run: python packaging/bundle.py build --archive ${{ matrix.options }}

      - name: Check on a bare system
        if: runner.os == 'Linux'
        run: sudo env "PATH=$PATH" "LD_LIBRARY_PATH=$LD_LIBRARY_PATH" python packaging/bundle.py check

      - name: Try the commands
        if: runner.os != 'Linux'
        run: |
          "$PROGRAM" doctor
          "$PROGRAM" import team.affreview sample_logs
          "$PROGRAM" scan team.affreview
          "$PROGRAM" export team.affreview checklist -o checklist.pdf

      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.os }}
          path: dist/affreview-*
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: bundle
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: bundles
          merge-multiple: true
      - name: Make a draft release
        run: >-
          gh release create "$GITHUB_REF_NAME" bundles/* --repo "$GITHUB_REPOSITORY" --draft
          --notes "The Windows and macOS bundles are untested, and are not signed."
        env:
          GH_TOKEN: ${{ github.token }}
