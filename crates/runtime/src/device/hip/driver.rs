//! The HIP runtime API behind safe functions.

use std::ffi::c_int;
use std::ptr::null_mut;

use super::api::{self, Api, KernelNode, Properties};
use crate::device::gpu::driver::{
    Calls, DeviceCopy, Driver, GraphCalls, Handle, Launch, Status, node_list,
};
use crate::device::gpu::library::{Library, text, text_at};
use crate::device::gpu::rtc::Image;
use crate::device::gpu::strided;
use crate::{Error, ErrorKind};

impl Api {
    fn check(&self, status: Status) -> Result<(), Error> {
        let kind = match status {
            0 => return Ok(()),
            api::OUT_OF_MEMORY => ErrorKind::OutOfMemory,
            api::INSUFFICIENT_DRIVER
            | api::NO_BINARY_FOR_GPU
            | api::ECC_NOT_CORRECTABLE
            | api::LAUNCH_TIMEOUT => ErrorKind::Unavailable,
            _ => ErrorKind::Fault,
        };
        // SAFETY: none needs a GPU, and the last two take any status and return static text.
        let (words, name) = unsafe {
            // Or else another library on this thread would take the error for its own.
            (self.take_last_error)();
            (text_at((self.error_string)(status)), text_at((self.error_name)(status)))
        };
        Err(Error::new(kind, format!("{words} ({name})")))
    }
}

pub(super) struct Gpu {
    pub name: String,
    /// Such as `gfx90a`.
    pub arch: String,
    max_shared_bytes: u32,
    pub ordinal: c_int,
    api: Api,
}

impl Gpu {
    pub fn open(library: Library, index: u32) -> Result<Self, Error> {
        let api = Api::find(&library)?;
        let mut count = 0;
        // SAFETY: the flags must be 0, and `count` is a place for the answer.
        unsafe {
            api.check((api.init)(0))?;
            api.check((api.device_count)(&mut count))?;
        }
        let Some(ordinal) = c_int::try_from(index).ok().filter(|&ordinal| ordinal < count) else {
            let message = format!("the driver finds {count}, so there is no GPU {index}");
            return Err(Error::new(ErrorKind::Unavailable, message));
        };

        // SAFETY: it holds only numbers.
        let mut properties: Properties = unsafe { std::mem::zeroed() };
        // SAFETY: `properties` is as big as what this function writes.
        let status = unsafe { (api.properties)(&mut properties, ordinal) };
        api.check(status).map_err(Error::of_present_device)?;
        let arch = text(&properties.arch_name).split(':').next().unwrap_or_default().to_owned();
        let max_shared_bytes = u32::try_from(properties.shared_bytes_per_block).unwrap_or(u32::MAX);
        Ok(Self { name: text(&properties.name), arch, max_shared_bytes, ordinal, api })
    }
}

impl Driver for Gpu {
    type KernelNode = KernelNode;
    type AddCopy = api::AddCopy;
    const PARAM_END: usize = api::PARAM_END;

    fn calls(&self) -> &Calls {
        &self.api.calls
    }

    fn graph_calls(&self) -> Option<&GraphCalls<Self>> {
        self.api.graph_calls.as_ref()
    }

    fn kernel_node(launch: &Launch) -> KernelNode {
        let Launch { function, grid, block, shared_bytes, extra, .. } = *launch;
        KernelNode { block, extra, function, grid, arguments: null_mut(), shared_bytes }
    }

    fn max_shared_bytes(&self) -> u32 {
        self.max_shared_bytes
    }

    fn strided_copy(&self) -> Result<Image, Error> {
        super::compile(&self.arch, "strided.hip", strided::HIP.as_bytes())
    }

    fn call(&self, call: impl FnOnce() -> Status) -> Result<(), Error> {
        let (api, mut before) = (&self.api, 0);
        // SAFETY: `before` is a place for the answer, and HIP checks the ordinal.
        unsafe {
            api.check((api.get_device)(&mut before))?;
            api.check((api.set_device)(self.ordinal))?;
        }
        let status = api.calls.relaxed(call);
        // SAFETY: as above.
        let restored = unsafe { (api.set_device)(before) };
        api.check(status).and_then(|()| api.check(restored))
    }

    unsafe fn load_module(&self, image: &[u8]) -> Result<Handle, Error> {
        let mut module = null_mut();
        // SAFETY: the caller vouches for the image, and `module` is a place for the answer.
        self.call(|| unsafe { (self.api.load_module)(&mut module, image.as_ptr()) })?;
        Ok(module)
    }

    unsafe fn add_copy(
        &self,
        add: &api::AddCopy,
        node: &mut Handle,
        graph: Handle,
        after: &[Handle],
        DeviceCopy { from, to, bytes }: DeviceCopy,
    ) -> Status {
        // SAFETY: the caller vouches for the graph and its nodes.
        unsafe {
            add(node, graph, node_list(after), after.len(), to, from, bytes, api::DEVICE_TO_DEVICE)
        }
    }
}
