//! What a framework does with CUDA or HIP: its own memory, streams and captures. It calls the driver's
//! library, which is a mock or the real one.

use std::cell::RefCell;
use std::ffi::c_int;

use libloading::Library;
use tosac_runtime::dlpack::{self, DLDevice};
use tosac_runtime::{Bundle, Device, Program};

use crate::samples::Parts;
use crate::source::translate;

/// Calls the function with the first name on CUDA and the second on HIP. Each argument is a word.
macro_rules! driver {
    ($self:ident, $names:expr $(, $argument:expr)*) => {
        $self.call($names, &[$($argument as usize),*])
    };
}

pub struct Framework {
    pub device: Device,
    library: Library,
    /// CUDA's primary context.
    context: Option<usize>,
    allocations: RefCell<Vec<usize>>,
    streams: RefCell<Vec<usize>>,
}

impl Framework {
    pub fn new(device: Device) -> Self {
        let DLDevice { device_type, device_id } = dlpack::place(&device);
        let files = match device_type {
            DLDevice::CUDA => ["libcuda.so.1", "libcuda.so"],
            _ => ["libamdhip64.so.7", "libamdhip64.so.6"],
        };
        // SAFETY: the runtime has loaded it already.
        let library = files.iter().find_map(|&file| unsafe { Library::new(file) }.ok()).unwrap();
        let (allocations, streams) = Default::default();
        let mut made = Self { device, library, context: None, allocations, streams };
        if device_type == DLDevice::CUDA {
            let (mut gpu, mut context) = (0 as c_int, 0usize);
            made.plain("cuDeviceGet", &[&raw mut gpu as usize, device_id as usize]);
            made.plain("cuDevicePrimaryCtxRetain", &[&raw mut context as usize, gpu as usize]);
            made.context = Some(context);
        }
        made
    }

    fn plain(&self, name: &str, arguments: &[usize]) {
        type Function = unsafe extern "C" fn(usize, usize, usize, usize) -> c_int;
        let [a, b, c, d] = std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
        // SAFETY: each function takes at most four integers or pointers, which go in registers.
        let status = unsafe { self.library.get::<Function>(name).unwrap()(a, b, c, d) };
        assert_eq!(status, 0, "{name}");
    }

    /// The GPU is current only meanwhile, so the runtime cannot count on that.
    fn call(&self, [cuda, hip]: [&str; 2], arguments: &[usize]) {
        if let Some(mut context) = self.context {
            self.plain("cuCtxPushCurrent_v2", &[context]);
            self.plain(cuda, arguments);
            self.plain("cuCtxPopCurrent_v2", &[&raw mut context as usize]);
        } else {
            self.plain("hipSetDevice", &[dlpack::place(&self.device).device_id as usize]);
            self.plain(hip, arguments);
            self.plain("hipSetDevice", &[0]);
        }
    }

    pub fn bundle(&self, mut parts: Parts) -> Bundle {
        if self.context.is_none() {
            parts = translate(parts, "hip", self.device.arch().unwrap());
        }
        parts.bundle()
    }

    pub fn load(&self, parts: Parts) -> Program {
        self.device.load(&self.bundle(parts)).unwrap()
    }

    pub fn stream(&self) -> usize {
        let mut stream = 0;
        driver!(self, ["cuStreamCreate", "hipStreamCreateWithFlags"], &raw mut stream, 1);
        self.streams.borrow_mut().push(stream);
        stream
    }

    pub fn wait(&self, stream: usize) {
        driver!(self, ["cuStreamSynchronize", "hipStreamSynchronize"], stream);
    }

    pub fn wait_for_all(&self) {
        driver!(self, ["cuCtxSynchronize", "hipDeviceSynchronize"]);
    }

    /// New device memory with these contents.
    pub fn upload(&self, data: &[u8]) -> usize {
        let mut address = 0;
        driver!(self, ["cuMemAlloc_v2", "hipMalloc"], &raw mut address, data.len());
        let names = ["cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync"];
        driver!(self, names, address, data.as_ptr(), data.len(), 0);
        self.wait(0);
        self.allocations.borrow_mut().push(address);
        address
    }

    /// Only queues the copy.
    pub fn copy(&self, from: usize, to: usize, bytes: u64, stream: usize) {
        driver!(self, ["cuMemcpyDtoDAsync_v2", "hipMemcpyDtoDAsync"], to, from, bytes, stream);
    }

    /// Waits for this stream alone.
    pub fn download(&self, from: usize, bytes: u64, stream: usize) -> Vec<u8> {
        let mut data = vec![0; bytes as usize];
        let names = ["cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync"];
        driver!(self, names, data.as_mut_ptr(), from, bytes, stream);
        self.wait(stream);
        data
    }

    /// Captures what `work` puts on `stream`. Then `between` runs, and then the capture, twice.
    pub fn capture(&self, stream: usize, work: impl FnOnce(), between: impl FnOnce()) {
        let (mut graph, mut instance) = (0usize, 0usize);
        driver!(self, ["cuStreamBeginCapture_v2", "hipStreamBeginCapture"], stream, 0);
        work();
        driver!(self, ["cuStreamEndCapture", "hipStreamEndCapture"], stream, &raw mut graph);
        let names = ["cuGraphInstantiateWithFlags", "hipGraphInstantiateWithFlags"];
        driver!(self, names, &raw mut instance, graph, 0);
        between();
        for _ in 0..2 {
            driver!(self, ["cuGraphLaunch", "hipGraphLaunch"], instance, stream);
        }
        self.wait(stream);
        driver!(self, ["cuGraphExecDestroy", "hipGraphExecDestroy"], instance);
        driver!(self, ["cuGraphDestroy", "hipGraphDestroy"], graph);
    }

    /// Frees all its memory, and destroys all its streams.
    pub fn clear(&self) {
        for stream in self.streams.take() {
            self.wait(stream);
            driver!(self, ["cuStreamDestroy_v2", "hipStreamDestroy"], stream);
        }
        for address in self.allocations.take() {
            driver!(self, ["cuMemFree_v2", "hipFree"], address);
        }
    }
}

impl Drop for Framework {
    fn drop(&mut self) {
        self.clear();
        if self.context.is_some() {
            let (mut gpu, index) = (0 as c_int, dlpack::place(&self.device).device_id);
            self.plain("cuDeviceGet", &[&raw mut gpu as usize, index as usize]);
            self.plain("cuDevicePrimaryCtxRelease_v2", &[gpu as usize]);
        }
    }
}
