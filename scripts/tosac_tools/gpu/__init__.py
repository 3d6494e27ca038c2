"""scripts/gpu-check. `check` puts the parts in order, and `pieces` runs them."""
