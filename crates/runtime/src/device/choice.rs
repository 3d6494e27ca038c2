//! Choosing a device by name, and what to compile for it.

use std::sync::OnceLock;

use crate::{Device, Error, ErrorKind, Manifest};

struct Kind {
    name: &'static str,
    open: fn(u32) -> Result<Device, Error>,
    /// The one that suits it best is first.
    targets: &'static [&'static str],
}

const KINDS: [Kind; 4] = [
    Kind { name: "cuda", open: Device::cuda, targets: &["ptx", "cuda"] },
    Kind { name: "hip", open: Device::hip, targets: &["hip"] },
    Kind { name: "metal", open: Device::metal, targets: &["metal"] },
    Kind { name: "vulkan", open: Device::vulkan, targets: &SHADER_TARGETS },
];

/// Only Vulkan runs these, so for them `auto` takes even a Vulkan device that is a CPU.
const SHADER_TARGETS: [&str; 4] = ["spirv", "wgsl", "glsl", "hlsl"];

/// Each vendor's newest first.
const ARCHITECTURES: [&str; 9] =
    ["sm_120", "sm_100", "sm_90a", "sm_90", "sm_89", "sm_86", "sm_80", "sm_75", "apple7"];

impl Device {
    /// The newest architecture of `target` that it runs and has room for, or else the oldest that it
    /// runs, since a small program may still fit.
    fn best_arch(&self, target: &str) -> Option<&str> {
        // A Vulkan device names its own best profile, and `sim` has no architecture.
        let profile = Some(self.arch()?).filter(|_| target == "spirv");
        let all = profile.into_iter().chain(ARCHITECTURES).chain(super::hip::ARCHITECTURES);
        let known = all.filter(|arch| self.runs(target, arch));
        known.clone().find(|arch| self.0.has_room_for(arch)).or_else(|| { known }.next_back())
    }

    /// How a message goes on that says that it cannot run some code of `target`.
    pub(super) fn advice(&self, target: &str) -> String {
        let is_its_language = self.arch().is_some_and(|own| self.runs(target, own));
        match (self.best_arch(target), self.0.why_no_architecture()) {
            (Some(arch), _) => format!("; compile with --arch {arch}"),
            (None, Some(why)) if is_its_language => format!("; {why}"),
            (None, _) => String::new(),
        }
    }
}

/// The device that a user asks for, before the code is known. It may be left open, as `auto`.
///
/// ```no_run
/// use tosac_runtime::{Bundle, DeviceChoice};
///
/// let bundle = Bundle::load("model.bundle")?;
/// let (device, why_sim) = DeviceChoice::open("auto")?.device_for(bundle.manifest())?;
/// let program = device.load(&bundle)?;
/// # Ok::<(), tosac_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct DeviceChoice {
    named: Option<Device>,
    /// For `auto`, the first GPU of each kind, or why there is none. Each waits for a target of its
    /// own, so that no driver is loaded in vain.
    found: [OnceLock<Result<Device, String>>; KINDS.len()],
}

impl DeviceChoice {
    /// Takes `auto`, `sim`, `cuda`, `hip`, `metal` or `vulkan`, the last four perhaps with an index,
    /// as in `cuda:1`. Any but `auto` is opened now.
    pub fn open(name: &str) -> Result<Self, Error> {
        let (kind, index) = name.split_once(':').unwrap_or((name, "0"));
        match (kind, KINDS.iter().find(|known| known.name == kind), index.parse()) {
            _ if name == "auto" => Ok(Self { named: None, found: Default::default() }),
            ("sim", _, Ok(0)) => Ok(Device::sim().into()),
            (_, Some(kind), Ok(index)) => (kind.open)(index).map(Self::from),
            _ => Err(Error::new(
                ErrorKind::Usage,
                format!(
                    "no device '{name}'; choose auto, sim, cuda, hip, metal or vulkan, \
                     or a GPU by its index, as in cuda:1"
                ),
            )),
        }
    }

    /// The device, unless that is left to `auto`.
    pub fn named(&self) -> Option<&Device> {
        self.named.as_ref()
    }

    /// The target to compile to if the user names none: `ptx`, unless the named device runs none.
    pub fn target(&self) -> &'static str {
        let Some((gpu, own)) = self.named().and_then(|gpu| Some((gpu, gpu.arch()?))) else {
            return "ptx";
        };
        // A newer Apple GPU runs code for an older family, and none for its own.
        let runs = |target: &&str| gpu.runs(target, own) || self.arch(target).is_some();
        KINDS.iter().map(|kind| kind.targets[0]).find(runs).unwrap_or("ptx")
    }

    /// The newest architecture of `target` that the GPU runs, within its limits and its driver's.
    /// `None` leaves it to the compiler.
    pub fn arch(&self, target: &str) -> Option<String> {
        self.candidate(target).ok()?.best_arch(target).map(String::from)
    }

    /// The device for this code, and if `auto` fell back on `sim`, the reason.
    pub fn device_for(&self, manifest: &Manifest) -> Result<(Device, Option<String>), Error> {
        let Manifest { target, arch, .. } = manifest;
        let reason = match self.candidate(target) {
            Ok(gpu) if self.named.is_some() || gpu.runs(target, arch) => return Ok((gpu, None)),
            Ok(gpu) => format!("{gpu} cannot run {target} code for {arch}{}", gpu.advice(target)),
            Err(reason) => reason,
        };
        if SHADER_TARGETS.contains(&target.as_str()) {
            let message = format!("sim cannot run {target} code, and {reason}");
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        Ok((Device::sim(), Some(reason)))
    }

    /// The named device, or else the first GPU of the vendor whose language `target` is.
    fn candidate(&self, target: &str) -> Result<Device, String> {
        if let Some(device) = &self.named {
            return Ok(device.clone());
        }
        let mut kinds = KINDS.iter().zip(&self.found);
        let Some((kind, found)) = kinds.find(|(kind, _)| kind.targets.contains(&target)) else {
            return Err(format!("no GPU device takes {target} code"));
        };
        found.get_or_init(|| (kind.open)(0).map_err(|error| error.to_string())).clone()
    }
}

impl From<Device> for DeviceChoice {
    fn from(device: Device) -> Self {
        Self { named: Some(device), found: Default::default() }
    }
}
