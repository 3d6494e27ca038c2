//! Choosing the device, and the architecture to compile for.

use std::cell::OnceCell;

use tosac::runtime::{Device, Manifest};
use tosac::{Options, Target};

use super::args::{DeviceChoice, OptionFlags};
use super::{Failure, print};

/// Each vendor's newest first. `sm_90a` runs on one generation only, so it has to be asked for.
const ARCHITECTURES: [&str; 9] =
    ["sm_90", "sm_89", "sm_86", "sm_80", "sm_75", "gfx942", "gfx90a", "gfx1100", "apple7"];

/// Only Vulkan runs these, so for them `auto` takes even a Vulkan device that is a CPU.
const SHADER_TARGETS: [&str; 4] = ["spirv", "wgsl", "glsl", "hlsl"];

/// The device that `--device` asks for, before the code is known.
pub enum Candidate {
    Named(Device),
    /// The GPU, or why there is none. It waits for the target, so that only one driver is loaded.
    Auto(OnceCell<Result<Device, String>>),
}

impl Candidate {
    pub fn open(choice: DeviceChoice, profiling: bool) -> Result<Self, Failure> {
        Ok(match choice {
            DeviceChoice::Sim => Self::Named(Device::sim()),
            DeviceChoice::Auto if profiling => {
                Self::Auto(OnceCell::from(Err(String::from("--profile needs it"))))
            }
            DeviceChoice::Auto => Self::Auto(OnceCell::new()),
            _ if profiling => return Err(Failure::usage("--profile needs --device sim")),
            DeviceChoice::Cuda => Self::Named(Device::cuda(0)?),
            DeviceChoice::Hip => Self::Named(Device::hip(0)?),
            DeviceChoice::Metal => Self::Named(Device::metal(0)?),
            DeviceChoice::Vulkan => Self::Named(Device::vulkan(0)?),
        })
    }

    /// What the flags say, and for the rest what suits the device.
    pub fn options_for(&self, flags: &OptionFlags) -> Result<Options, Failure> {
        let mut options = flags.to_options()?;
        options.target = flags.target.or_else(|| self.own_target()).unwrap_or(options.target);
        options.arch = options.arch.or_else(|| self.best_arch(options.target.name()));
        Ok(options)
    }

    /// The target for a device that was asked for by name and runs no PTX.
    fn own_target(&self) -> Option<Target> {
        let Self::Named(device) = self else { return None };
        let arch = device.arch()?;
        let mut targets = [Target::Spirv, Target::Hip, Target::Metal].into_iter();
        targets.find(|target| device.runs(target.name(), arch))
    }

    /// The newest architecture that the GPU runs. `None` leaves it to the compiler's default.
    fn best_arch(&self, target: &str) -> Option<String> {
        let gpu = self.device_for(target).ok()?;
        // A Vulkan device names its own best profile, and `sim` has no architecture.
        let profile = Some(gpu.arch()?).filter(|_| target == "spirv");
        profile
            .into_iter()
            .chain(ARCHITECTURES)
            .find(|arch| gpu.runs(target, arch))
            .map(String::from)
    }

    /// The device for this code. If that was left to `auto`, says which it is.
    pub fn settle(self, Manifest { target, arch, .. }: &Manifest) -> Result<Device, Failure> {
        if let Self::Named(device) = self {
            return Ok(device);
        }
        let reason = match self.device_for(target) {
            Ok(gpu) if gpu.runs(target, arch) => {
                print::note(format_args!("running on {gpu}"));
                return Ok(gpu);
            }
            Ok(gpu) => format!("{gpu} cannot run {target} code for {arch}"),
            Err(reason) => reason,
        };
        if SHADER_TARGETS.contains(&target.as_str()) {
            return Err(Failure::refused(format_args!(
                "sim cannot run {target} code, and {reason}"
            )));
        }
        print::note(format_args!("running on sim, since {reason}"));
        Ok(Device::sim())
    }

    fn device_for(&self, target: &str) -> Result<Device, String> {
        match self {
            Self::Named(device) => Ok(device.clone()),
            Self::Auto(gpu) => gpu.get_or_init(|| first_gpu(target)).clone(),
        }
    }
}

/// The first GPU of the vendor whose language `target` is.
fn first_gpu(target: &str) -> Result<Device, String> {
    let gpu = match target {
        "ptx" | "cuda" => Device::cuda(0),
        "hip" => Device::hip(0),
        "metal" => Device::metal(0),
        _ if SHADER_TARGETS.contains(&target) => Device::vulkan(0),
        _ => return Err(format!("no GPU device takes {target} code")),
    };
    gpu.map_err(|error| error.to_string())
}
