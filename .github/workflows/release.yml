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
          - { os: macos-15, program: dist/affreview.app/Contents/MacOS/affreview }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    defaults:
      run:
        shell: bash
    env:
      PROGRAM: ${{ matrix.program }}
      # The SDK that llama-cpp-python's own Vulkan wheels are built with.
      VULKAN_VERSION: 1.4.341.0
      VULKAN_SHA256: ed66477d587a5587dc3601b1c2cdcc1fab5529c505f53a00171876cecd9b4fbe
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

      # The distribution's own Vulkan headers are too old for llama.cpp.
      - name: Install the Vulkan SDK
        if: runner.os == 'Linux'
        run: |
          curl -fsSL -o "$RUNNER_TEMP/sdk.tar.xz" \
            "https://sdk.lunarg.com/sdk/download/$VULKAN_VERSION/linux/vulkansdk-linux-x86_64-$VULKAN_VERSION.tar.xz"
          echo "$VULKAN_SHA256  $RUNNER_TEMP/sdk.tar.xz" | sha256sum --check
          tar -xf "$RUNNER_TEMP/sdk.tar.xz" -C "$RUNNER_TEMP"
          sdk="$RUNNER_TEMP/$VULKAN_VERSION/x86_64"
          printf 'VULKAN_SDK=%s\nCMAKE_PREFIX_PATH=%s\n' "$sdk" "$sdk" >>"$GITHUB_ENV"
          echo "$sdk/bin" >>"$GITHUB_PATH"

      - name: Install the Vulkan SDK for Windows
        if: runner.os == 'Windows'
        run: |
          choco install vulkan-sdk --version "$VULKAN_VERSION" --no-progress --yes
          sdk="C:/VulkanSDK/$VULKAN_VERSION"
          printf 'VULKAN_SDK=%s\nCMAKE_PREFIX_PATH=%s\n' "$sdk" "$sdk" >>"$GITHUB_ENV"
          echo "$sdk/Bin" >>"$GITHUB_PATH"

      - name: Install affreview
        run: python -m pip install ".[bundle]"
        env:
          CMAKE_ARGS: -DLLAVA_BUILD=OFF

      - name: Build
        run: python packaging/bundle.py build --archive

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
          --notes "The GPU backends and the Windows and macOS bundles are untested. Nothing is signed."
        env:
          GH_TOKEN: ${{ github.token }}
