//! A kernel's code for tensors that a binding can cover, and its code for those that none can.

use std::sync::Arc;

use super::gpu::Gpu;
use super::kernel::LoadedKernel;
use crate::manifest::Kernel;
use crate::{Bundle, Error};

pub struct Versions {
    gpu: Arc<Gpu>,
    bound: LoadedKernel,
    /// It is loaded only when a call needs it, since the device may have no addresses.
    spare: Option<(Kernel, Vec<u8>)>,
    addressed: Option<LoadedKernel>,
    needs_addresses: bool,
}

impl Versions {
    pub fn new(gpu: &Arc<Gpu>, bundle: &Bundle, kernel: &Kernel) -> Result<Self, Error> {
        let code = |kernel: &Kernel| &bundle.code()[&kernel.file];
        Ok(Self {
            gpu: gpu.clone(),
            bound: LoadedKernel::new(gpu, &bundle.manifest().target, kernel, code(kernel))?,
            spare: kernel.with_addresses().map(|spare| (spare.clone(), code(&spare).clone())),
            addressed: None,
            needs_addresses: false,
        })
    }

    /// `fixed` is the kernel with the sizes of the coming calls.
    pub fn choose(&mut self, fixed: &Kernel) -> Result<&mut LoadedKernel, Error> {
        let range = u64::from(self.gpu.abilities.limits.max_storage_buffer_range);
        let slots = fixed.shader.iter().flat_map(|shader| &shader.slots);
        self.needs_addresses = slots.zip(&fixed.bindings).any(|(slot, binding)| {
            let bytes = binding.bytes.as_fixed().unwrap_or(0);
            slot.binding.is_some() && bytes.next_multiple_of(4) > range
        });
        if let (true, None, Some((kernel, code))) =
            (self.needs_addresses, &self.addressed, &self.spare)
        {
            self.addressed = Some(LoadedKernel::new(&self.gpu, "spirv", kernel, code)?);
        }
        Ok(self.chosen())
    }

    pub fn loaded(&mut self) -> impl Iterator<Item = &mut LoadedKernel> {
        self.addressed.iter_mut().chain([&mut self.bound])
    }

    pub fn chosen(&mut self) -> &mut LoadedKernel {
        self.addressed.as_mut().filter(|_| self.needs_addresses).unwrap_or(&mut self.bound)
    }
}
