//! The limits of each architecture.

use crate::error::{Result, error};

pub(crate) const MAX_THREADS: u32 = 1024;
pub(crate) const MAX_BLOCK_REGISTERS: u64 = 64 << 10;
pub(crate) const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub(crate) const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
pub(crate) const MAX_STATIC_SHARED_BYTES: u64 = 48 << 10;
pub(crate) const MAX_LOCAL_BYTES: u64 = 512 << 10;
pub(crate) const MAX_CONST_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    /// 80 for `sm_80`.
    pub sm: u32,
    /// Whether it has the instructions that later architectures lack, as `sm_90a` does.
    pub specific: bool,
    /// Static and dynamic together, for a kernel that has opted in to the maximum.
    pub max_shared_bytes: u64,
    pub max_parameter_bytes: u64,
}

impl Target {
    /// From a module's `.target` and `.version`.
    pub fn new(name: &str, version: (u32, u32)) -> Result<Target> {
        let (sm, shared_kib) = match name {
            "sm_75" => (75, 64),
            "sm_80" => (80, 163),
            "sm_86" => (86, 99),
            "sm_87" => (87, 163),
            "sm_89" => (89, 99),
            "sm_90" | "sm_90a" => (90, 227),
            "sm_100" => (100, 227),
            "sm_120" => (120, 99),
            _ => {
                return Err(error!(
                    Unsupported,
                    "unsupported target {name}: sm_75 to sm_120 are known"
                ));
            }
        };
        let max_parameter_bytes = if version >= (8, 1) { 32764 } else { 4096 };
        let specific = name.ends_with('a');
        Ok(Target { sm, specific, max_shared_bytes: shared_kib << 10, max_parameter_bytes })
    }
}
