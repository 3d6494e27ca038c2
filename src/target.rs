//! What generators know about the hardware. They never ask for a target's name.

use crate::error::{Error, ErrorKind, Result};
use crate::options::{Options, Target};

#[derive(Clone, Debug)]
pub struct Machine {
    pub arch: &'static str,
    /// Threads that run in step and can shuffle values.
    pub subgroup_size: i64,
    /// Threads in a workgroup.
    pub max_threads: i64,
    pub max_shared_bytes: i64,
    /// Different tensors that one kernel may use.
    pub max_tensors: usize,
    /// The widest memory access.
    pub vector_bytes: i64,
    /// Multiprocessors of the architecture's usual chip: how many workgroups fill it.
    pub processors: i64,
    /// Whether global memory can be copied to shared memory in the background.
    pub async_copy: bool,
    /// Whether it has matrix units for f16 and bf16.
    pub matrix_units: bool,
    /// The version of the instruction set to write, times ten.
    pub isa_version: u32,
}

/// Name, KiB of shared memory for a workgroup, multiprocessors, PTX version.
const NVIDIA: [(&str, i64, i64, u32); 6] = [
    ("sm_75", 64, 40, 70),
    ("sm_80", 163, 108, 70),
    ("sm_86", 99, 82, 71),
    ("sm_89", 99, 128, 78),
    ("sm_90", 227, 132, 78),
    ("sm_90a", 227, 132, 80),
];

impl Machine {
    pub fn for_options(options: &Options) -> Result<Machine> {
        if options.target != Target::Ptx {
            return Err(Error::unsupported(format!("the target '{}'; use ptx", options.target)));
        }
        let wanted = options.arch.as_deref().unwrap_or("sm_80");
        let Some(&(arch, shared_kib, processors, isa_version)) =
            NVIDIA.iter().find(|row| row.0 == wanted)
        else {
            let known = NVIDIA.map(|row| row.0).join(", ");
            return Err(Error::new(
                ErrorKind::Usage,
                format!("ptx has no architecture '{wanted}'; choose one of {known}"),
            ));
        };
        let since_ampere = arch != "sm_75";
        Ok(Machine {
            arch,
            subgroup_size: 32,
            max_threads: 1024,
            max_shared_bytes: shared_kib * 1024,
            // 4 KiB of parameters hold 512 pointers, and a tensor takes one for each access width.
            max_tensors: 96,
            vector_bytes: 16,
            processors,
            async_copy: since_ampere,
            matrix_units: since_ampere,
            isa_version,
        })
    }
}
