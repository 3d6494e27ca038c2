# What the shell scripts share. Sourced, not run.

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export TOSAC_CACHE=${TOSAC_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tosac}
export PYTHONPATH=$root/scripts${PYTHONPATH:+:$PYTHONPATH}
# rustup's folder, which a shell opened before Rust was installed does not search yet.
rustup_bin=${CARGO_HOME:-$HOME/.cargo}/bin
PATH=$PATH:$rustup_bin

step() { printf '\n==> %s\n' "$*" >&2; }
have() { command -v "$1" >/dev/null; }
is_mac_with_homebrew() { [ "$(uname)" = Darwin ] && have brew; }

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

as_root() {
  if [ "$(id -u)" = 0 ]; then
    "$@"
  elif have sudo; then
    sudo "$@"
  else
    echo "There is no sudo here. Run this as root, then try again: $*" >&2
    return 1
  fi
}

# Installs those of the Debian packages that are missing.
apt_install() {
  local package missing=()
  for package; do
    [ "$(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
      missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  step "Installing ${missing[*]}"
  # One unreachable source fails the update, though the packages may come from another.
  as_root apt-get update -qq || true
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Makes a Python virtual environment in the folder $1.
make_venv() {
  local python=python3 usable='import ensurepip, sys; sys.exit(sys.version_info < (3, 11))'
  if ! python3 -c "$usable" 2>/dev/null; then
    if is_mac_with_homebrew; then
      # Apple's is too old, and may come first on PATH.
      python=$(brew --prefix)/bin/python3
      [ -x "$python" ] || brew install python >&2
    elif have apt-get; then
      apt_install python3 python3-venv
    fi
  fi
  "$python" -c "$usable" 2>/dev/null || fail "Install Python 3.11 or later, with its venv module."
  "$python" -m venv "$1"
}

# Brings .venv up to date with requirements-test.txt.
install_python_tools() {
  local venv=$root/.venv wanted=$root/requirements-test.txt
  cmp -s "$wanted" "$venv/installed.txt" && return
  step "Installing the Python test tools into .venv"
  [ -x "$venv/bin/pip" ] || make_venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check -r "$wanted"
  # Only for its C++ headers, which need none of what its Python does.
  "$venv/bin/pip" install --quiet --disable-pip-version-check --no-deps nvidia-cutlass==4.2.0.0
  cp "$wanted" "$venv/installed.txt"
}

# Puts AMD's hiprtc.h into the cache. Its package is not installed, since that would bring HIP 5.
install_hiprtc_header() (
  local header=$TOSAC_CACHE/hiprtc-header/hip/hiprtc.h folder
  if [ -e "$header" ] || ! have apt-get; then
    return
  fi
  folder=$(mktemp -d)
  trap 'rm -rf "$folder"' EXIT
  cd "$folder"
  { apt-get download -qq libamdhip64-dev ||
    { as_root apt-get update -qq || true; apt-get download -qq libamdhip64-dev; }; } &&
    dpkg-deb --extract ./*.deb . && install -D -m 644 usr/include/hip/hiprtc.h "$header" ||
    echo "Could not install hiprtc.h." >&2
)

# Puts AMD's hipRTC into the cache, unless ROCm has it. The checks that miss it say so.
install_hiprtc() {
  local prefix=$TOSAC_CACHE/hip
  install_hiprtc_header
  if [ -e "$prefix/lib/libhiprtc.so" ] || [ -e "${ROCM_PATH:-/opt/rocm}/lib/libhiprtc.so" ]; then
    return
  fi
  if ! have micromamba; then
    echo "Could not install hipRTC, since there is no micromamba." >&2
    return
  fi
  step "Installing hipRTC into $prefix"
  rm -rf "$prefix"
  micromamba create --yes --prefix "$prefix" --channel conda-forge hip-runtime-amd=6.3.3 >&2 ||
    rm -rf "$prefix"
}
