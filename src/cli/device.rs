//! Choosing the device, and the architecture to compile for.

use clap::ValueEnum;
use tosac::runtime::{Device, Manifest};

use super::args::DeviceChoice;
use super::{Failure, print};

/// Newest first. `sm_90a` runs on one generation only, so it has to be asked for.
const ARCHITECTURES: [&str; 5] = ["sm_90", "sm_89", "sm_86", "sm_80", "sm_75"];

/// The device that `--device` asks for, before the code is known.
pub struct Candidate {
    device: Device,
    automatic: bool,
    /// Why `auto` passed over the GPU.
    reason: Option<String>,
}

impl Candidate {
    pub fn open(choice: DeviceChoice, profiling: bool) -> Result<Self, Failure> {
        let (device, reason) = match choice {
            DeviceChoice::Sim => (Device::sim(), None),
            DeviceChoice::Auto if profiling => (Device::sim(), Some("--profile needs it".into())),
            DeviceChoice::Auto => match Device::cuda(0) {
                Ok(gpu) => (gpu, None),
                Err(error) => (Device::sim(), Some(error.to_string())),
            },
            _ if profiling => return Err(Failure::usage("--profile needs --device sim")),
            DeviceChoice::Cuda => (Device::cuda(0)?, None),
            DeviceChoice::Hip | DeviceChoice::Metal | DeviceChoice::Vulkan => {
                let value = choice.to_possible_value().unwrap_or_default();
                return Err(Failure::refused(format_args!(
                    "unsupported: the {} device; the devices are cuda and sim",
                    value.get_name()
                )));
            }
        };
        Ok(Self { device, automatic: choice == DeviceChoice::Auto, reason })
    }

    /// The newest architecture that the GPU runs. `None` leaves it to the compiler's default.
    pub fn best_arch(&self, target: &str) -> Option<String> {
        let newest = ARCHITECTURES.into_iter().find(|arch| self.device.runs(target, arch));
        newest.filter(|_| !self.device.is_simulated()).map(String::from)
    }

    /// The device for this code. If that was left to `auto`, says which it is.
    pub fn settle(self, Manifest { target, arch, .. }: &Manifest) -> Device {
        let Self { mut device, automatic, mut reason } = self;
        if automatic {
            if !device.is_simulated() && !device.runs(target, arch) {
                reason = Some(format!("{device} cannot run {target} code for {arch}"));
                device = Device::sim();
            }
            match reason {
                Some(reason) => print::note(format_args!("running on {device}, since {reason}")),
                None => print::note(format_args!("running on {device}")),
            }
        }
        device
    }
}
