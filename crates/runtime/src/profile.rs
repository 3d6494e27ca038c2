//! The memory traffic of one call, gathered by kernel.

use serde::Serialize;
use tosac_sim::{Counters, LineProfile};

use crate::manifest::Kernel;

/// What one call did to memory, as the `sim` device counted it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Profile {
    /// Summed over the kernels. The bytes read and written also include `copied_bytes`.
    #[serde(flatten)]
    pub totals: Counters,
    /// Instructions executed, each counted once for a warp.
    pub warp_instructions: u64,
    /// Kernel launches. One in a loop counts in every round.
    pub launches: u64,
    /// Bytes that the host program's copies moved.
    pub copied_bytes: u64,
    /// In the manifest's order.
    pub kernels: Vec<KernelProfile>,
}

/// One kernel's part of a [`Profile`], summed over its launches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct KernelProfile {
    /// The kernel's name.
    pub name: String,
    /// The file that `lines` point into.
    pub file: String,
    /// The generator and its schedule, as in the manifest.
    pub schedule: String,
    /// How often it was launched.
    pub launches: u64,
    /// Summed over `lines`.
    #[serde(flatten)]
    pub totals: Counters,
    /// Instructions executed, each counted once for a warp.
    pub warp_instructions: u64,
    /// Each executed instruction that touched global or shared memory, in the order of the text.
    pub lines: Vec<LineProfile>,
}

impl Profile {
    pub(crate) fn new(kernels: &[Kernel]) -> Self {
        let empty = |kernel: &Kernel| KernelProfile {
            name: kernel.name.clone(),
            file: kernel.file.clone(),
            schedule: kernel.schedule.clone(),
            ..KernelProfile::default()
        };
        Self { kernels: kernels.iter().map(empty).collect(), ..Self::default() }
    }

    pub(crate) fn add_copy(&mut self, bytes: u64) {
        self.copied_bytes += bytes;
        self.totals.global_bytes_read += bytes;
        self.totals.global_bytes_written += bytes;
    }

    pub(crate) fn add_launch(&mut self, kernel: usize, launch: tosac_sim::Profile) {
        self.launches += 1;
        self.totals += launch.totals;
        self.warp_instructions += launch.warp_instructions;

        let kernel = &mut self.kernels[kernel];
        kernel.launches += 1;
        kernel.totals += launch.totals;
        kernel.warp_instructions += launch.warp_instructions;
        // One line of text may hold several instructions.
        kernel.lines.extend(launch.lines);
        kernel.lines.sort_by(|a, b| (a.line, &a.opcode).cmp(&(b.line, &b.opcode)));
        kernel.lines.dedup_by(|later, kept| {
            let same = later.line == kept.line && later.opcode == kept.opcode;
            if same {
                kept.executions += later.executions;
                kept.counters += later.counters;
            }
            same
        });
    }
}
