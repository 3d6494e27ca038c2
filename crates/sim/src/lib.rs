//! A strict interpreter of PTX text: it runs kernels on the CPU, and reports as errors what
//! hardware lets pass in silence. [`ErrorKind`] lists the checks.
//!
//! This crate serves `tosac-runtime`, and its own interface is not stable, but for [`Counters`] and
//! [`LineProfile`], which that exports.
//!
//! Text goes through `syntax`, `decode` and `flow` to become a `program`, which `execute` runs.
//!
//! ```
//! use tosac_sim::{Arg, Launch, Memory, Module};
//!
//! let module = Module::parse(
//!     ".version 8.0 .target sm_80 .address_size 64
//!     .entry answer(.param .u64 out) {
//!         .reg .b64 %address;
//!         ld.param.u64 %address, [out];
//!         st.global.u8 [%address], 42;
//!     }",
//! )?;
//! let mut memory = Memory::new();
//! let address = memory.alloc(1)?;
//! let args = &[Arg::Buffer { address, bytes: 1, writable: true }];
//! let (grid, block) = ([1, 1, 1], [1, 1, 1]);
//! let launch = Launch { kernel: "answer", grid, block, dynamic_shared_bytes: 0, args, profile: false };
//! module.launch(&mut memory, &launch)?;
//! let mut result = [0];
//! memory.read(address, &mut result)?;
//! assert_eq!(result, [42]);
//! # Ok::<(), tosac_sim::Error>(())
//! ```

#![deny(unsafe_code)]

mod decode;
mod error;
mod execute;
mod floats;
mod flow;
mod lanes;
mod launch;
mod layout;
mod memory;
mod profile;
mod program;
mod syntax;
mod target;
mod tensor_map;
mod types;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;

pub use error::{Error, ErrorKind};
pub use launch::{Arg, Launch};
pub use memory::Memory;
pub use profile::{Counters, LineProfile, Profile};
pub use tensor_map::{Swizzle, TensorMap};

/// The kernels of one PTX text, ready to run.
pub struct Module {
    target: target::Target,
    tables: Vec<program::Table>,
    kernels: BTreeMap<String, program::Kernel>,
}

impl Module {
    /// Refuses anything that it could not execute, and anything that the `.target` lacks.
    pub fn parse(text: &str) -> Result<Module, Error> {
        decode::module(&syntax::parse(text)?)
    }

    /// Runs a kernel to its end, on all cores. The results, the profile and the error are the same
    /// in every run. A launch that fails leaves `memory` as it was.
    pub fn launch(&self, memory: &mut Memory, launch: &Launch) -> Result<Profile, Error> {
        self.launch_until(memory, launch, &AtomicBool::new(false))
    }

    /// Like [`launch`](Self::launch), but fails with [`ErrorKind::Stopped`] soon after `stop` is set.
    pub fn launch_until(
        &self,
        memory: &mut Memory,
        launch: &Launch,
        stop: &AtomicBool,
    ) -> Result<Profile, Error> {
        let mut run = || {
            let kernel = self.kernels.get(launch.kernel);
            let kernel =
                kernel.ok_or_else(|| error::error!(Invalid, "the module has no such kernel"))?;
            let result = launch
                .check(kernel, self.target)
                .and_then(|()| execute::run(self, kernel, memory, launch, stop));
            result.map_err(|error| error.at_line(kernel.line))
        };
        run().map_err(|error: Error| error.in_kernel(launch.kernel))
    }
}

impl std::fmt::Debug for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Module").field("kernels", &self.kernels.keys()).finish_non_exhaustive()
    }
}
