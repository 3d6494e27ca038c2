//! A logical device and its one queue, which all its programs share.

use std::sync::{Mutex, PoisonError};

use ash::{khr, vk};

use super::abilities::Abilities;
use super::instance::{Instance, LOADING};
use super::{failed, unavailable};
use crate::Error;

/// Whatever is made from the device holds this in an `Arc`, and so is destroyed first.
pub struct Gpu {
    pub device: ash::Device,
    pub abilities: Abilities,
    pub family: u32,
    /// 0 if the queue has no timestamps.
    pub timestamp_bits: u32,
    queue: Mutex<vk::Queue>,
    instance: Instance,
}

impl Gpu {
    pub fn open(index: u32) -> Result<Self, Error> {
        let instance = Instance::new()?;
        let physical = instance.device(index)?;
        Self::of(instance, physical).map_err(Error::of_present_device)
    }

    fn of(instance: Instance, physical: vk::PhysicalDevice) -> Result<Self, Error> {
        let (abilities, mut features) = Abilities::of(&instance, physical)?;
        // SAFETY: the device is one of this instance's.
        let families =
            unsafe { instance.raw.get_physical_device_queue_family_properties(physical) };
        let (family, properties) = (0..)
            .zip(families)
            .find(|(_, family)| family.queue_flags.contains(vk::QueueFlags::COMPUTE))
            .ok_or_else(|| unavailable(format!("{} has no compute queue", abilities.name)))?;

        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(family)
            .queue_priorities(&[1.])];
        let extensions = [
            features.has_matrix_extension.then_some(khr::cooperative_matrix::NAME.as_ptr()),
            features.is_portability_subset.then_some(khr::portability_subset::NAME.as_ptr()),
        ];
        let extensions: Vec<_> = extensions.into_iter().flatten().collect();
        let mut chain = features.chain(abilities.version);
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions)
            .push_next(&mut chain);
        let guard = LOADING.lock();
        // SAFETY: it asks only for what the device has reported.
        let device = unsafe { instance.raw.create_device(physical, &info, None) };
        drop(guard);
        let device = device.map_err(failed("opening the device"))?;
        // SAFETY: the device was made with this queue.
        let queue = Mutex::new(unsafe { device.get_device_queue(family, 0) });
        let timestamp_bits = properties.timestamp_valid_bits;
        let gpu = Self { device, abilities, family, timestamp_bits, queue, instance };
        gpu.check().map(|()| gpu)
    }

    /// # Safety
    ///
    /// The commands are recorded, and they and all they use last until the fence is signalled.
    /// The fence is reset.
    pub unsafe fn submit(
        &self,
        commands: vk::CommandBuffer,
        fence: vk::Fence,
    ) -> Result<(), Error> {
        let commands = [commands];
        let info = vk::SubmitInfo::default().command_buffers(&commands);
        let queue = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the lock keeps other threads off the queue, and the caller vouches for the rest.
        unsafe { self.device.queue_submit(*queue, &[info], fence) }.map_err(failed("starting work"))
    }

    /// Fails with what the validation layer has said since the last check.
    pub fn check(&self) -> Result<(), Error> {
        self.instance.check()
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        let _guard = LOADING.lock();
        // SAFETY: all its objects are gone, and each stream has waited for its work.
        unsafe { self.device.destroy_device(None) };
    }
}
