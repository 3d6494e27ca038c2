//! A strict interpreter of PTX text.

mod error;
mod launch;
mod memory;
mod profile;

pub use error::{Error, ErrorKind};
pub use launch::{Arg, Launch};
pub use memory::Memory;
pub use profile::{Counters, LineProfile, Profile};

/// The kernels of one PTX text.
pub struct Module {}

impl Module {
    pub fn parse(_text: &str) -> Result<Module, Error> {
        Err(error::error!(Unsupported, "no PTX instruction is known").at_line(1))
    }

    pub fn launch(&self, _memory: &mut Memory, launch: &Launch) -> Result<Profile, Error> {
        Err(error::error!(Invalid, "the module has no such kernel").in_kernel(launch.kernel))
    }
}
