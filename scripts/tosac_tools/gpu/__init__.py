"""scripts/gpu-check. `nvidia` or `amd_and_apple` puts the parts in order; `pieces` runs them."""
