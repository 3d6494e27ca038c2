# Installs or finds what building tosac needs: a C++ toolchain, LLVM 22 with MLIR, and Rust.
# Sourced after common.sh.

debian_llvm=/usr/lib/llvm-22
debian_packages=(
  build-essential ca-certificates curl python3
  libmlir-22-dev mlir-22-tools llvm-22-dev llvm-22-tools libpolly-22-dev
  libclang-22-dev clang-22 lld-22 libzstd-dev zlib1g-dev libxml2-dev
)

is_debian_12() {
  [ -r /etc/os-release ] && (. /etc/os-release && [ "$ID ${VERSION_ID:-}" = "debian 12" ])
}

# Whether the pattern that gave the arguments matches a file.
exists() { [ -e "$1" ]; }

# Whether the folder $1 holds LLVM 22 with MLIR's headers and libraries.
is_llvm_22() {
  [[ $("$1/bin/llvm-config" --version 2>/dev/null) == 22.* ]] &&
    [ -f "$1/include/mlir-c/IR.h" ] &&
    exists "$("$1/bin/llvm-config" --libdir)"/libMLIRCAPIIR.*
}

# Prints the folder of the first LLVM 22 found: an earlier choice, then the usual places.
find_llvm() {
  local prefix
  for prefix in \
    "$(sed -n 's/^MLIR_SYS_220_PREFIX = "\(.*\)"$/\1/p' "$root/.cargo/local.toml" 2>/dev/null)" \
    "$debian_llvm" \
    "$(llvm-config-22 --prefix 2>/dev/null)" \
    "$(llvm-config --prefix 2>/dev/null)" \
    "$(brew --prefix llvm@22 2>/dev/null)" \
    "${CONDA_PREFIX:-}" /usr/lib64/llvm22 /usr/lib/llvm22 /usr/lib/llvm/22 /usr/local; do
    if [ -n "$prefix" ] && is_llvm_22 "$prefix"; then
      echo "$prefix"
      return
    fi
  done
}

# Tells cargo about the LLVM in the folder $1. .cargo/debian.toml already names Debian's.
use_llvm() {
  if [ "$1" = "$debian_llvm" ]; then
    rm -f "$root/.cargo/local.toml"
    return
  fi
  local libraries
  libraries=$("$1/bin/llvm-config" --libdir)
  exists "$libraries"/libclang[.-]* ||
    fail "$libraries has no libclang. Install Clang 22's development files beside this LLVM."
  cat >"$root/.cargo/local.toml" <<TOML
# Written by scripts/setup.
[env]
MLIR_SYS_220_PREFIX = "$1"
TABLEGEN_220_PREFIX = "$1"
LIBCLANG_PATH = "$libraries"
TOML
  if is_mac_with_homebrew; then
    # llvm-config asks for -lzstd, and Apple's linker does not search Homebrew's folders.
    echo "LIBRARY_PATH = \"$(brew --prefix zstd)/lib\"" >>"$root/.cargo/local.toml"
  fi
}

install_llvm() {
  local prefix=${LLVM_PREFIX:-}
  if [ -n "$prefix" ]; then
    is_llvm_22 "$prefix" || fail "LLVM_PREFIX=$prefix does not hold LLVM 22 with MLIR."
    prefix=$(cd "$prefix" && pwd)
  else
    prefix=$(find_llvm)
    if is_debian_12 && [ "${prefix:-$debian_llvm}" = "$debian_llvm" ]; then
      apt_install "${debian_packages[@]}"
      prefix=$(find_llvm)
    elif [ -z "$prefix" ] && is_mac_with_homebrew; then
      step "Installing llvm@22"
      brew install llvm@22
      prefix=$(find_llvm)
    fi
  fi
  [ -n "$prefix" ] || fail \
    "Found no LLVM 22 with MLIR. Install it, then run this again." \
    "  Debian or Ubuntu (apt.llvm.org has version 22 where the distribution does not):" \
    "    apt-get install ${debian_packages[*]}" \
    "  macOS, with Homebrew (https://brew.sh):" \
    "    brew install llvm@22" \
    "  From source: build LLVM 22 with -DLLVM_ENABLE_PROJECTS='mlir;clang'," \
    "    -DLLVM_INSTALL_UTILS=ON and the NVPTX target." \
    "If it is in an unusual place, name its folder: LLVM_PREFIX=/opt/llvm scripts/setup"
  have cc && have c++ || fail "Install a C and C++ compiler, as the commands cc and c++."
  use_llvm "$prefix"
}

install_rust() {
  local wanted
  wanted=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' "$root/Cargo.toml")
  new_enough() {
    local found
    found=$(cargo --version 2>/dev/null | cut -d' ' -f2) &&
      printf '%s\n' "$wanted" "$found" | sort -C -V
  }
  new_enough && return
  # A distribution's old cargo may hide rustup's.
  PATH=$rustup_bin:$PATH
  new_enough && return

  step "Installing Rust, since tosac needs $wanted or later"
  if have rustup; then
    rustup toolchain install stable --no-self-update
    # For this folder only: the default toolchain is the user's choice.
    new_enough || rustup override set stable --path "$root"
  else
    have curl || fail "Install Rust $wanted or later; see https://rustup.rs"
    curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y
    echo "Open a new shell to have cargo on PATH." >&2
  fi
  hash -r
  new_enough || fail "Could not install Rust $wanted or later; see https://rustup.rs"
}

install_prerequisites() {
  install_llvm
  install_rust
}
