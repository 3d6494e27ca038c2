//! Devices, and what the executor needs of each.

mod choice;
mod cuda;
mod gpu;
mod hip;
#[cfg(target_os = "macos")]
mod metal;
#[cfg(unix)]
mod native;
mod recent;
mod sim;
#[allow(unsafe_code)]
mod streams;
pub(crate) mod tensor_map;
mod vulkan;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use choice::DeviceChoice;
pub(crate) use streams::{Direction, Lease, Streams};

use crate::dlpack::DLDevice;
use crate::manifest::Buffer;
use crate::{Bundle, Error, ErrorKind, Interrupter, Profile, Program};

/// Somewhere to run bundles. Clones are the same device.
#[derive(Clone)]
pub struct Device(Arc<dyn Backend>);

impl Device {
    /// The CPU, through a strict interpreter of PTX, which is always there. Source code runs too,
    /// where `clang++` is installed.
    pub fn sim() -> Self {
        Self(Arc::new(sim::Sim))
    }

    /// The NVIDIA GPU with this index, counted from 0. The driver is loaded now, if there is one.
    pub fn cuda(index: u32) -> Result<Self, Error> {
        Ok(Self(Arc::new(cuda::Cuda::open(index)?)))
    }

    /// The AMD GPU with this index, counted from 0. ROCm's HIP library is loaded now, if there is one.
    pub fn hip(index: u32) -> Result<Self, Error> {
        Ok(Self(Arc::new(hip::Hip::open(index)?)))
    }

    /// The Apple GPU with this index, counted from 0. It needs Apple silicon and macOS 14 or later.
    pub fn metal(index: u32) -> Result<Self, Error> {
        #[cfg(target_os = "macos")]
        let opened = metal::Metal::open(index).map(|metal| Self(Arc::new(metal)));
        #[cfg(not(target_os = "macos"))]
        let opened = Err(format!("there is no GPU {index}, since this is not macOS"));
        opened.map_err(|reason| {
            Error::new(ErrorKind::Unavailable, format!("no Metal GPU is available: {reason}"))
        })
    }

    /// The Vulkan device with this index, counted from 0: discrete GPUs first, and CPUs last. The
    /// loader is loaded now, if there is one.
    pub fn vulkan(index: u32) -> Result<Self, Error> {
        Ok(Self(Arc::new(vulkan::Vulkan::open(index)?)))
    }

    /// `sim`, or the GPU's product name.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// The hardware's own architecture, such as `sm_90`, or its best Vulkan profile. `sim` has none.
    pub fn arch(&self) -> Option<&str> {
        self.0.arch()
    }

    /// Whether the code runs on the CPU, so that its times say nothing about a GPU.
    pub fn is_simulated(&self) -> bool {
        self.0.is_simulated()
    }

    /// Whether it runs code in the language `target` that was compiled for `arch`.
    pub fn runs(&self, target: &str, arch: &str) -> bool {
        self.0.runs(target, arch)
    }

    /// Loads the code, uploads the weights and allocates the device memory that every call needs.
    /// On CUDA and HIP, an argument or a result gets a buffer only when a call cannot use it in place.
    /// With dynamic shapes, a call allocates if its sizes exceed those of all calls before it.
    pub fn load(&self, bundle: &Bundle) -> Result<Program, Error> {
        self.load_as(bundle, false)
    }

    /// For [`repeated`](crate::dlpack::repeated) calls, or not.
    pub(crate) fn load_as(&self, bundle: &Bundle, is_repeated: bool) -> Result<Program, Error> {
        let (target, arch) = (&bundle.manifest().target, &bundle.manifest().arch);
        if !self.runs(target, arch) {
            let advice = self.advice(target);
            let message = format!("{self} cannot run a bundle of {target} code for {arch}{advice}");
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        Program::new(self.clone(), bundle, self.0.load(bundle)?, is_repeated)
    }

    pub(crate) fn place(&self) -> DLDevice {
        self.0.place()
    }

    pub(crate) fn cache_bytes(&self) -> Option<u64> {
        self.0.cache_bytes()
    }
}

/// `sim`, or the like of `NVIDIA H100 (sm_90)`.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        self.arch().map_or(Ok(()), |arch| write!(f, " ({arch})"))
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}

/// One kind of device.
trait Backend: Send + Sync {
    fn name(&self) -> &str;
    fn arch(&self) -> Option<&str>;
    fn is_simulated(&self) -> bool {
        self.arch().is_none()
    }
    fn runs(&self, target: &str, arch: &str) -> bool;
    /// Whether its limits admit any code that the compiler writes for `_arch`.
    fn has_room_for(&self, _arch: &str) -> bool {
        true
    }
    /// What to tell the user if it runs none of the compiler's architectures.
    fn why_no_architecture(&self) -> Option<&'static str> {
        None
    }
    /// The size of its last cache, if it tells.
    fn cache_bytes(&self) -> Option<u64> {
        None
    }
    /// Where the tensors are that it can use in place. The host stands for nowhere.
    fn place(&self) -> DLDevice {
        DLDevice::HOST
    }
    /// Makes the bundle's kernels ready to launch.
    fn load(&self, bundle: &Bundle) -> Result<Box<dyn Queue>, Error>;
}

/// Bytes of one allocation. The bundle's checks keep them inside it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Span {
    /// What [`Queue::alloc`] returned: an address, or a handle where buffers have no address.
    pub buffer: u64,
    pub offset: u64,
    pub bytes: u64,
    /// Whether `buffer` is instead the address of a caller's tensor, which may be gone after the call.
    pub is_borrowed: bool,
}

impl Span {
    /// Of its first byte, on a device whose buffers are addresses.
    fn address(self) -> u64 {
        self.buffer + self.offset
    }
}

/// Puts one call's work on a queue.
pub(crate) type Call<'a> = &'a dyn Fn(&mut dyn Queue) -> Result<(), Error>;

/// One loaded bundle's kernels and memory, which go when it is dropped.
///
/// Work takes effect in the order of the calls. `write`, `launch` and `copy` may return before it is
/// done, and then a later call reports its failure.
pub(crate) trait Queue: Send {
    /// The buffer is aligned to `BUFFER_ALIGNMENT`, and may be empty. What names it is never 0.
    fn alloc(&mut self, bytes: u64) -> Result<u64, Error>;
    /// Waits for the work that may use the buffer.
    fn free(&mut self, buffer: u64) -> Result<(), Error>;
    /// `data` is as long as the span.
    fn write(&mut self, to: Span, data: &[u8]) -> Result<(), Error>;
    /// `data` is as long as the span.
    fn read(&mut self, from: Span, data: &mut [u8]) -> Result<(), Error>;
    fn copy(&mut self, from: Span, to: Span) -> Result<(), Error>;
    /// `kernel` is an index into the manifest's kernels. The grid is not empty.
    fn launch(
        &mut self,
        kernel: usize,
        grid: [u32; 3],
        operands: &[Span],
        parameters: &[i32],
    ) -> Result<(), Error>;
    /// Waits for all the work so far.
    fn finish(&mut self) -> Result<(), Error>;
    /// The device's time for each of `runs` calls, queued back to back.
    fn time(&mut self, runs: usize, call: Call) -> Result<Vec<Duration>, Error>;

    /// Itself, if it can work on a caller's stream and memory.
    fn streams(&mut self) -> Option<&mut dyn Streams> {
        None
    }

    /// How many workgroups of a persistent kernel fill the device.
    fn processors(&self) -> Option<u32> {
        None
    }

    fn graph_launches(&self) -> u64 {
        0
    }

    /// Names what stops a launch, on a device that can stop one.
    fn watch(&mut self, _interrupter: &Interrupter) {}

    /// Readies a kernel for launches with the sizes of `_fixed`, and these values of its constants.
    fn specialize(
        &mut self,
        _index: usize,
        _fixed: &crate::manifest::Kernel,
        _values: &[i32],
    ) -> Result<(), Error> {
        Ok(())
    }

    /// Starts the work so far, on a device that gathers it. Each call begins and ends with this.
    fn submit(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// Says that a loop's body comes next: a good place to cut the work, on a device that gathers it.
    fn start_round(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// Waits for all the work so far, and fills each vector from its span, which is as long.
    fn read_outputs(&mut self, outputs: &mut [(Span, Vec<u8>)]) -> Result<(), Error> {
        // A kernel's failure must not pass for a failure to read, nor go unseen with no results.
        self.finish()?;
        outputs.iter_mut().enumerate().try_for_each(|(index, (span, data))| {
            self.read(*span, data).map_err(|error| error.context(Buffer::Output(index)))
        })
    }

    /// Whether it has [`start_read`](Self::start_read).
    fn reads_ahead(&self) -> bool {
        false
    }

    /// Queues a read of the spans into slot 0 or 1, and does not wait. Says whether it could.
    fn start_read(&mut self, _slot: usize, _spans: &[Span]) -> Result<bool, Error> {
        Ok(false)
    }

    /// Waits for that read, but for no later work, and gives each span's bytes.
    fn finish_read(&mut self, _slot: usize) -> Result<Vec<Vec<u8>>, Error> {
        unreachable!("no read was started")
    }

    /// Says that the contents are stale, for a device that can catch their use.
    fn forget(&mut self, _span: Span) -> Result<(), Error> {
        Ok(())
    }

    /// Counts one call's memory traffic.
    fn profile(&mut self, _call: Call) -> Result<Profile, Error> {
        Err(Error::new(
            ErrorKind::Unavailable,
            "only the sim device can count memory traffic, and only of ptx",
        ))
    }
}

/// The compute capability that a name such as `sm_86` or `sm_90a` stands for, and its suffix.
fn parse_sm(arch: &str) -> Option<(u32, &str)> {
    let rest = arch.strip_prefix("sm_")?;
    let (digits, suffix) =
        rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    Some((digits.parse().ok()?, suffix))
}
