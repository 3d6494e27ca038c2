//! The Metal device, for Apple's GPUs. The system compiles the source, so Xcode is not needed.
//!
//! Metal returns autoreleased objects and a Rust thread has no pool, so each way in opens one.

mod commands;
mod pipeline;
#[allow(unsafe_code)]
mod queue;

use objc2::available;
use objc2::rc::{Retained, autoreleasepool};
use objc2::runtime::ProtocolObject;
use objc2_metal::{MTLCopyAllDevices, MTLDevice, MTLGPUFamily};

use super::{Backend, Queue};
use crate::{Bundle, Error};

/// An owned object of one of Metal's protocols.
type Object<P> = Retained<ProtocolObject<P>>;

/// Newest first. Each can do all that the later ones in the list can.
const FAMILIES: [(MTLGPUFamily, &str); 3] = [
    (MTLGPUFamily::Apple9, "apple9"),
    (MTLGPUFamily::Apple8, "apple8"),
    (MTLGPUFamily::Apple7, "apple7"),
];

pub(super) struct Metal {
    device: Object<dyn MTLDevice>,
    name: String,
    family: &'static str,
}

impl Metal {
    /// The error says why there is no such GPU.
    pub fn open(index: u32) -> Result<Self, String> {
        if !available!(macos = 14.0) {
            return Err("Metal Shading Language 3.1 needs macOS 14 or later".into());
        }
        autoreleasepool(|_| {
            let devices = MTLCopyAllDevices();
            let device = devices.iter().nth(index as usize).ok_or_else(|| {
                format!("the system finds {}, so there is no GPU {index}", devices.len())
            })?;
            let name = device.name().to_string();
            match FAMILIES.into_iter().find(|&(family, _)| device.supportsFamily(family)) {
                Some((_, family)) => Ok(Self { device, name, family }),
                None => Err(format!("{name} is not of Apple GPU family 7 (M1) or later")),
            }
        })
    }
}

impl Backend for Metal {
    fn name(&self) -> &str {
        &self.name
    }

    fn arch(&self) -> Option<&str> {
        Some(self.family)
    }

    fn runs(&self, target: &str, arch: &str) -> bool {
        target == "metal" && arch == "apple7"
    }

    fn load(&self, bundle: &Bundle) -> Result<Box<dyn Queue>, Error> {
        let queue = autoreleasepool(|_| {
            let pipelines = pipeline::compile(&self.device, bundle)?;
            queue::MetalQueue::new(self.device.clone(), pipelines)
        })?;
        Ok(Box::new(queue))
    }
}
