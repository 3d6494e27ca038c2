//! The CUDA driver API behind safe functions.

use std::ffi::c_int;
use std::ptr::{self, null, null_mut};

use super::api::{self, Api, BoxCopy, Edge, KernelNode, LaunchAttribute, LaunchConfig};
use crate::device::gpu::driver::{
    Calls, DeviceCopy, Driver, EncodedMap, GraphCalls, Handle, Launch, Status, node_list,
};
use crate::device::gpu::library::{Library, text, text_at};
use crate::device::gpu::rtc::Image;
use crate::device::gpu::strided;
use crate::device::tensor_map::FixedMap;
use crate::{Error, ErrorKind};

const LOG_BYTES: usize = 16 * 1024;

/// A GPU and its primary context, which is the one that other CUDA libraries in the process use.
pub(super) struct Gpu {
    pub name: String,
    /// 86 for compute capability 8.6.
    pub capability: u32,
    /// 12080 for a driver of CUDA 12.8.
    pub driver_version: Option<u32>,
    pub l2_bytes: u32,
    max_shared_bytes: u32,
    processors: u32,
    device: c_int,
    context: Handle,
    api: Api,
}

// SAFETY: the driver API is thread-safe, and a context may be current on several threads at once.
unsafe impl Send for Gpu {}
// SAFETY: as for `Send`; no field changes after `open`.
unsafe impl Sync for Gpu {}

impl Gpu {
    pub fn open(library: Library, index: u32) -> Result<Self, Error> {
        let (api, mut count) = (Api::find(&library)?, 0);
        // SAFETY: the flags must be 0, and `count` is a place for the answer.
        unsafe {
            api.check((api.init)(0))?;
            api.check((api.device_count)(&mut count))?;
        }
        let Some(ordinal) = c_int::try_from(index).ok().filter(|&ordinal| ordinal < count) else {
            return Err(unavailable(format!(
                "the driver finds {count}, so there is no GPU {index}"
            )));
        };
        Self::of(api, ordinal).map_err(Error::of_present_device)
    }

    fn of(api: Api, ordinal: c_int) -> Result<Self, Error> {
        let (mut device, mut name, mut version) = (0, [0u8; 256], 0);
        // SAFETY: the driver writes one number each, and at most the given length of `name`.
        let has_version = unsafe {
            api.check((api.device)(&mut device, ordinal))?;
            api.check((api.device_name)(name.as_mut_ptr(), name.len() as c_int, device))?;
            api.version.is_some_and(|ask| ask(&mut version) == 0)
        };
        let attribute = |which| {
            let mut value = 0;
            // SAFETY: `value` is a place for the answer.
            let status = unsafe { (api.device_attribute)(&mut value, which, device) };
            api.check(status).map(|()| value as u32)
        };
        let capability = 10 * attribute(api::CAPABILITY_MAJOR)? + attribute(api::CAPABILITY_MINOR)?;
        let max_shared_bytes = attribute(api::MAX_SHARED_BYTES)?;
        let processors = attribute(api::PROCESSORS)?;
        let l2_bytes = attribute(api::L2_BYTES)?;

        let mut context = null_mut();
        // SAFETY: `context` is a place for the answer. Nothing fails after this, so `drop` releases it.
        api.check(api.calls.relaxed(|| unsafe { (api.retain_context)(&mut context, device) }))?;
        Ok(Self {
            name: text(&name),
            capability,
            driver_version: has_version.then_some(version as u32),
            l2_bytes,
            max_shared_bytes,
            processors,
            device,
            context,
            api,
        })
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
        let Launch { function, grid, block, shared_bytes, arguments, extra, .. } = *launch;
        let ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]) = (grid, block);
        KernelNode {
            function,
            grid_x,
            grid_y,
            grid_z,
            block_x,
            block_y,
            block_z,
            shared_bytes,
            arguments,
            extra,
        }
    }

    fn max_shared_bytes(&self) -> u32 {
        self.max_shared_bytes
    }

    fn launches_early(&self) -> bool {
        self.api.early_calls.is_some()
    }

    unsafe fn launch_early(&self, launch: &Launch, stream: Handle) -> Status {
        let calls = self.api.early_calls.as_ref().expect("they made the launch early");
        let ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]) = (launch.grid, launch.block);
        let mut attribute = LaunchAttribute::programmatic();
        let config = LaunchConfig {
            grid_x,
            grid_y,
            grid_z,
            block_x,
            block_y,
            block_z,
            shared_bytes: launch.shared_bytes,
            stream,
            attributes: &mut attribute,
            attribute_count: 1,
        };
        // SAFETY: the caller vouches for the launch and the stream, and the attribute is there.
        unsafe { (calls.launch)(&config, launch.function, launch.arguments, launch.extra) }
    }

    unsafe fn add_early_edge(&self, graph: Handle, from: Handle, to: Handle) -> Status {
        let calls = self.api.early_calls.as_ref().expect("they made the launch early");
        // SAFETY: the caller vouches for the nodes, and each list has one entry.
        unsafe { (calls.add_edges)(graph, &from, &to, &Edge::programmatic(), 1) }
    }

    fn processors(&self) -> Option<u32> {
        Some(self.processors).filter(|&count| count > 0)
    }

    fn strided_copy(&self) -> Result<Image, Error> {
        Image::ptx(strided::PTX.as_bytes())
    }

    fn call(&self, call: impl FnOnce() -> Status) -> Result<(), Error> {
        let api = &self.api;
        // SAFETY: the context is retained for as long as `self` lives.
        api.check(unsafe { (api.push_context)(self.context) })?;
        let status = api.calls.relaxed(call);
        // SAFETY: this pops what was pushed above, into a place of the right type.
        let popped = unsafe { (api.pop_context)(&mut null_mut()) };
        api.check(status).and_then(|()| api.check(popped))
    }

    unsafe fn load_module(&self, image: &[u8]) -> Result<Handle, Error> {
        let (mut module, mut log) = (null_mut(), vec![0u8; LOG_BYTES]);
        let mut options = [api::ERROR_LOG, api::ERROR_LOG_BYTES];
        // A number travels in the pointer itself.
        let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(LOG_BYTES)];
        let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
        // SAFETY: the image is whole, both arrays have two entries, and the log has the size given.
        let loaded = self.call(|| unsafe {
            (self.api.load_module)(&mut module, image.as_ptr(), 2, options, values)
        });
        loaded.map_err(|error| {
            Error::new(error.kind(), format!("{error}\n{}", text(&log)).trim_end())
        })?;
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
        let copy = BoxCopy::row(from, to, bytes);
        // SAFETY: the caller vouches for the graph and its nodes, and the context is retained.
        unsafe { add(node, graph, node_list(after), after.len(), &copy, self.context) }
    }

    fn encode(&self, map: &FixedMap, address: u64) -> Result<EncodedMap, Error> {
        let encode = self.api.encode_tiled.filter(|_| map.element_bytes == 2).ok_or_else(|| {
            unavailable("tensor maps need 16-bit elements, and a driver for CUDA 12".into())
        })?;
        let (mut encoded, steps) = (EncodedMap([0; 128]), [1; 3]);
        // SAFETY: the lists have the lengths for rank 3, and the driver checks their values.
        self.call(|| unsafe {
            encode(
                &mut encoded,
                api::MAP_OF_UINT16,
                3,
                address,
                map.sizes.as_ptr(),
                map.stride_bytes.as_ptr(),
                map.box_sizes.as_ptr(),
                steps.as_ptr(),
                api::NO_INTERLEAVE,
                api::SWIZZLE_128B,
                api::PROMOTE_128B,
                api::FILL_WITH_ZEROS,
            )
        })?;
        Ok(encoded)
    }

    /// Without this, static and dynamic shared memory together may not pass 48 KiB.
    unsafe fn allow_shared_bytes(&self, function: Handle, bytes: u32) -> Result<(), Error> {
        if bytes == 0 {
            return Ok(());
        }
        let set = self.api.set_function_attribute;
        // SAFETY: the caller vouches for the function, and the driver checks the value.
        self.call(|| unsafe { set(function, api::MAX_DYNAMIC_SHARED_BYTES, bytes as c_int) })
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // SAFETY: this pairs with the retain in `open`. Each stream holds the `Gpu`, so none is left.
        self.api.calls.relaxed(|| unsafe { (self.api.release_context)(self.device) });
    }
}

impl Api {
    fn check(&self, status: Status) -> Result<(), Error> {
        let (kind, advice) = match status {
            0 => return Ok(()),
            api::OUT_OF_MEMORY => (ErrorKind::OutOfMemory, ""),
            api::UNSUPPORTED_PTX_VERSION => (ErrorKind::Unavailable, "; update the NVIDIA driver"),
            api::STUB_LIBRARY => {
                (ErrorKind::Unavailable, "; libcuda is the toolkit's stub, and not a driver")
            }
            api::NO_BINARY_FOR_GPU
            | api::JIT_COMPILER_NOT_FOUND
            | api::JIT_COMPILATION_DISABLED
            | api::DEVICE_UNAVAILABLE
            | api::ECC_UNCORRECTABLE
            | api::LAUNCH_TIMEOUT => (ErrorKind::Unavailable, ""),
            _ => (ErrorKind::Fault, ""),
        };
        let [words, name] = [self.error_string, self.error_name].map(|describe| {
            let mut start = null();
            // SAFETY: both take any status, and give static text unless they fail, as the stub's do.
            unsafe { (describe(status, &mut start) == 0).then(|| text_at(start)) }
        });
        let message = match words.zip(name) {
            Some((words, name)) => format!("{words} ({name}){advice}"),
            None => format!("CUDA error {status}{advice}"),
        };
        Err(Error::new(kind, message))
    }
}

fn unavailable(message: String) -> Error {
    Error::new(ErrorKind::Unavailable, message)
}
