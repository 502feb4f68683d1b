#!/usr/bin/env bash
# Make a program available, and print the directory that contains it.
#
#   deploy/install.sh PROGRAM APT_PACKAGE BREW_FORMULA CONDA_SPEC
#
# A package of "-" means that this source does not have the program.
set -euo pipefail
program=$1 apt_package=$2 brew_formula=$3 conda_spec=$4
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/redraft/$program
PATH=$PATH:$prefix/bin

has_command() { command -v "$1" >/dev/null; }
run_verbosely() { echo "+ $*"; "$@"; }

install_program() {
  echo "$program is missing, so it will be installed."
  local conda sudo=
  conda=$(command -v micromamba || command -v mamba || command -v conda || true)
  [ "$(id -u)" = 0 ] || sudo=sudo
  if [ "$apt_package" != - ] && has_command apt-get && { [ -z "$sudo" ] || has_command sudo; }; then
    run_verbosely $sudo apt-get update -qq
    run_verbosely $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$apt_package"
  elif [ "$brew_formula" != - ] && has_command brew; then
    run_verbosely brew install "$brew_formula"
  elif [ "$conda_spec" != - ] && [ -n "$conda" ]; then
    run_verbosely "$conda" create -q -y -p "$prefix" --override-channels -c conda-forge "$conda_spec"
  else
    echo "No package manager here offers $program. Install it, put it on PATH and try again."
    exit 2
  fi
}

has_command "$program" || install_program >&2
dirname "$(command -v "$program")"
