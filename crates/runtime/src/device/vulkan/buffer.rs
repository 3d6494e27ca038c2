//! A buffer with an allocation of its own.

use std::ptr;
use std::sync::Arc;

use ash::vk::{self, BufferUsageFlags as Usage, MemoryPropertyFlags as Property};

use super::command::Range;
use super::failed;
use super::gpu::Gpu;
use crate::{Error, ErrorKind};

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Tensors,
    Upload,
    Download,
    Parameters,
    /// Shaders write it, and the host reads it in place.
    Flags,
}

/// Its owner waits for the device before touching or dropping it.
pub struct Buffer {
    gpu: Arc<Gpu>,
    raw: vk::Buffer,
    memory: vk::DeviceMemory,
    pub bytes: u64,
    /// Where shaders find it. It is 0 unless it holds tensors and the device has addresses.
    pub address: u64,
    /// Where the host finds it. It is null if it holds tensors.
    mapped: *mut u8,
}

// SAFETY: a mapping may be used from any thread, and nothing else points into this one.
unsafe impl Send for Buffer {}

impl Buffer {
    pub fn new(gpu: &Arc<Gpu>, bytes: u64, purpose: Purpose) -> Result<Self, Error> {
        let has_address = purpose == Purpose::Tensors && gpu.abilities.has("bufferDeviceAddress");
        let mut usage = match purpose {
            Purpose::Tensors => Usage::STORAGE_BUFFER | Usage::TRANSFER_SRC | Usage::TRANSFER_DST,
            Purpose::Upload => Usage::TRANSFER_SRC,
            Purpose::Download => Usage::TRANSFER_DST,
            Purpose::Parameters => Usage::UNIFORM_BUFFER,
            Purpose::Flags => Usage::STORAGE_BUFFER,
        };
        if has_address {
            usage |= Usage::SHADER_DEVICE_ADDRESS;
        }
        let (device, failed) = (&gpu.device, failed("allocating memory"));
        let info = vk::BufferCreateInfo::default().size(bytes).usage(usage);
        // SAFETY: callers ask for at least a byte, and for no more than the device's limit.
        let raw = unsafe { device.create_buffer(&info, None) }.map_err(&failed)?;
        let (memory, mapped) = (vk::DeviceMemory::null(), ptr::null_mut());
        let mut buffer = Self { gpu: gpu.clone(), raw, memory, bytes, address: 0, mapped };

        // SAFETY: the buffer is this device's.
        let needs = unsafe { device.get_buffer_memory_requirements(raw) };
        let mut flags =
            vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let mut info = vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index(memory_type(&gpu.abilities.memory, needs, purpose)?);
        if has_address {
            info = info.push_next(&mut flags);
        }
        // SAFETY: the memory is of a type and size that suit the buffer, and is bound only to it.
        unsafe {
            buffer.memory = device.allocate_memory(&info, None).map_err(&failed)?;
            device.bind_buffer_memory(raw, buffer.memory, 0).map_err(&failed)?;
        }
        if has_address {
            let info = vk::BufferDeviceAddressInfo::default().buffer(raw);
            // SAFETY: the buffer and its memory were made for this.
            buffer.address = unsafe { device.get_buffer_device_address(&info) };
        }
        if purpose != Purpose::Tensors {
            // SAFETY: the memory is visible to the host, and not yet mapped.
            let start = unsafe { device.map_memory(buffer.memory, 0, bytes, Default::default()) };
            buffer.mapped = start.map_err(&failed)?.cast();
        }
        Ok(buffer)
    }

    pub fn range(&self, offset: u64, bytes: u64) -> Range {
        assert!(offset + bytes <= self.bytes, "a range lies in its buffer");
        Range { buffer: self.raw, offset, bytes }
    }

    pub fn write(&mut self, offset: u64, data: &[u8]) {
        let to = self.on_host(offset, data.len());
        // SAFETY: the mapping has this many bytes there, and the device is not using them.
        unsafe { ptr::copy_nonoverlapping(data.as_ptr(), to, data.len()) };
    }

    /// The device has written the first `data.len()` bytes, and is done.
    pub fn read(&self, data: &mut [u8]) {
        let from = self.on_host(0, data.len());
        // SAFETY: as in `write`.
        unsafe { ptr::copy_nonoverlapping(from, data.as_mut_ptr(), data.len()) };
    }

    fn on_host(&self, offset: u64, bytes: usize) -> *mut u8 {
        assert!(!self.mapped.is_null(), "the buffer is mapped");
        self.mapped.wrapping_add(self.range(offset, bytes as u64).offset as usize)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: its owner has waited for the device. Freeing null memory does nothing.
        unsafe {
            self.gpu.device.destroy_buffer(self.raw, None);
            self.gpu.device.free_memory(self.memory, None);
        }
    }
}

/// Of types with the same properties, drivers list the plainest and fastest first.
fn memory_type(
    memory: &vk::PhysicalDeviceMemoryProperties,
    needs: vk::MemoryRequirements,
    purpose: Purpose,
) -> Result<u32, Error> {
    let host = Property::HOST_VISIBLE | Property::HOST_COHERENT;
    let choices: &[Property] = match purpose {
        Purpose::Tensors => &[Property::DEVICE_LOCAL],
        Purpose::Upload => &[host],
        Purpose::Download | Purpose::Flags => &[host | Property::HOST_CACHED, host],
        Purpose::Parameters => &[host | Property::DEVICE_LOCAL, host],
    };
    let first_with = |&wanted: &Property| {
        (0..memory.memory_type_count).find(|&index| {
            let ty = memory.memory_types[index as usize];
            needs.memory_type_bits >> index & 1 == 1
                && ty.property_flags.contains(wanted)
                && needs.size <= memory.memory_heaps[ty.heap_index as usize].size
        })
    };
    choices.iter().find_map(first_with).ok_or_else(|| {
        Error::new(
            ErrorKind::OutOfMemory,
            format!("the device has no heap of {} bytes", needs.size),
        )
    })
}
