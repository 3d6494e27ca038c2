//! Choosing the device, and the architecture to compile for.

use tosac::Options;
use tosac::runtime::{self, Device, Manifest};

use super::args::{DeviceChoice, OptionFlags};
use super::{Failure, print};

/// The device that `--device` asks for, before the code is known.
pub struct Candidate {
    choice: runtime::DeviceChoice,
    /// Whether it is sim only because `auto` had to profile.
    is_forced: bool,
}

impl Candidate {
    pub fn open(choice: DeviceChoice, profiling: bool) -> Result<Self, Failure> {
        let name = match choice {
            DeviceChoice::Sim => "sim",
            DeviceChoice::Auto if profiling => "sim",
            DeviceChoice::Auto => "auto",
            _ if profiling => return Err(Failure::usage("--profile needs --device sim")),
            DeviceChoice::Cuda => "cuda",
            DeviceChoice::Hip => "hip",
            DeviceChoice::Metal => "metal",
            DeviceChoice::Vulkan => "vulkan",
        };
        let is_forced = profiling && choice == DeviceChoice::Auto;
        Ok(Self { choice: runtime::DeviceChoice::open(name)?, is_forced })
    }

    /// What the flags say, and for the rest what suits the device.
    pub fn options_for(&self, flags: &OptionFlags) -> Result<Options, Failure> {
        let mut options = flags.to_options()?;
        if flags.target.is_none() {
            options.target = self.choice.target().parse()?;
        }
        options.arch = options.arch.or_else(|| self.choice.arch(options.target.name()));
        Ok(options)
    }

    /// The device for this code. If that was left to `auto`, says which it is.
    pub fn settle(self, manifest: &Manifest) -> Result<Device, Failure> {
        let (device, reason) = self.choice.device_for(manifest)?;
        match reason.as_deref().or(self.is_forced.then_some("--profile needs it")) {
            Some(reason) => print::note(format_args!("running on sim, since {reason}")),
            None if self.choice.named().is_none() => {
                print::note(format_args!("running on {device}"))
            }
            None => {}
        }
        Ok(device)
    }
}
