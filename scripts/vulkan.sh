# Installs what the Vulkan tests need: lavapipe, the validation layer and glslang.
# Sourced after common.sh.

vulkan_prefix=$TOSAC_CACHE/vulkan

# conda-forge's lavapipe has cooperative matrices, and its layer knows them. Debian 12's do not.
install_newer_vulkan() {
  local layer=VkLayer_khronos_validation
  [ -f "$vulkan_prefix/layers/$layer.json" ] && return
  have micromamba || { echo "The newer lavapipe needs micromamba." >&2; return 1; }
  step "Installing a newer lavapipe into $vulkan_prefix"
  local verb=create
  [ -d "$vulkan_prefix/conda-meta" ] && verb=install
  micromamba "$verb" -y -q -p "$vulkan_prefix" -c conda-forge \
    mesa-lavapipe=26.2 vulkan-validation-layers=1.4.341 || return
  # The package's manifest names its library without a folder, which would find the system's.
  local manifest
  manifest=$(<"$vulkan_prefix/share/vulkan/explicit_layer.d/$layer.json") || return
  mkdir -p "$vulkan_prefix/layers" &&
    echo "${manifest/\"lib$layer.so\"/"\"$vulkan_prefix/lib/lib$layer.so\""}" \
      >"$vulkan_prefix/layers/$layer.json"
}

# Never fails: a test whose tool is missing says so itself.
install_vulkan() {
  if have apt-get; then
    apt_install libvulkan1 mesa-vulkan-drivers vulkan-validationlayers glslang-tools ||
      echo "Could not install lavapipe and glslang; their tests will say so." >&2
  fi
  install_newer_vulkan || echo "Could not install the newer lavapipe; its tests will say so." >&2
}
