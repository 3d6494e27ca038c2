//! A CUDA or HIP stream behind safe functions.

use std::cell::Cell;
use std::env;
use std::ffi::{c_uint, c_void};
use std::mem::take;
use std::ptr::{self, null_mut};
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::time::Duration;

use super::driver::{
    Calls, DeviceCopy, Driver, Handle, Launch, NO_TIMING, NON_BLOCKING, NOT_CAPTURING,
    PARAM_BUFFER_POINTER, PARAM_BUFFER_SIZE, Status, stream_handle,
};
use super::library::c_string;
use super::readback::Readback;
use super::remains::{Remains, Share, share_with_capture};
use super::rtc::Image;
use super::run::{Command, Run};
use super::staging::Staging;
use crate::Error;
use crate::manifest::Kernel;

/// The usual limit on a kernel's arguments.
const MAX_ARGUMENT_BYTES: usize = 4096;

/// Indices into the [`Stream`] that made them, so that safe code holds no raw handle.
#[derive(Clone, Copy)]
pub(super) struct Module(usize);
#[derive(Clone, Copy)]
pub(super) struct Event(usize);

struct Function {
    handle: Handle,
    name: String,
    block: [u32; 3],
    shared_bytes: u32,
    is_early: bool,
    /// Where each argument starts among the packed ones, if it has tensor maps. The driver aligns
    /// those in a way of its own, so it has to lay the arguments out.
    starts: Vec<usize>,
}

/// A stream and all that was made for it, which is released when its work has ended.
///
/// A caller's stream may stand in for it. Whichever is current comes after all earlier work, so a
/// wait for that one is a wait for everything.
pub(super) struct Stream<D: Driver> {
    gpu: Arc<D>,
    own: Handle,
    current: Arc<AtomicPtr<c_void>>,
    /// Marks the end of the work so far, for the next stream to wait for.
    handover: Option<Event>,
    /// Whether `own` has had work since the handover was recorded.
    has_own_work: Cell<bool>,
    is_capturing: bool,
    /// HIP goes on reading a module's image after loading it.
    modules: Vec<(Handle, Image)>,
    functions: Vec<Function>,
    events: Vec<Handle>,
    allocations: Vec<u64>,
    /// How many of the first allocations a caller's graph may hold the addresses of.
    captured: usize,
    staging: Staging<D>,
    readbacks: [Option<Readback<D>>; 2],
    share: Share<D>,
}

// SAFETY: the handles belong to the GPU and not to a thread, and each call makes it current.
unsafe impl<D: Driver> Send for Stream<D> {}

impl<D: Driver> Stream<D> {
    pub fn new(gpu: Arc<D>) -> Result<Self, Error> {
        let mut handle = null_mut();
        // Other libraries' work on the default stream need not wait for ours, nor ours for theirs.
        // SAFETY: `handle` is a place for the answer.
        gpu.call(|| unsafe { (gpu.calls().create_stream)(&mut handle, NON_BLOCKING) })?;
        let (modules, functions, events, allocations) = Default::default();
        let staging = Staging::new(gpu.clone());
        Ok(Self {
            gpu,
            own: handle,
            current: Arc::new(AtomicPtr::new(handle)),
            handover: None,
            has_own_work: Cell::new(true),
            is_capturing: false,
            modules,
            functions,
            events,
            allocations,
            captured: 0,
            staging,
            readbacks: [None, None],
            share: Share::default(),
        })
    }

    pub fn gpu(&self) -> &Arc<D> {
        &self.gpu
    }

    /// The stream to put work on.
    pub fn handle(&self) -> Handle {
        let current = self.current.load(Ordering::Relaxed);
        self.has_own_work.update(|earlier| earlier || current == self.own);
        current
    }

    /// Names the current stream, also after a change.
    pub fn current(&self) -> Arc<AtomicPtr<c_void>> {
        self.current.clone()
    }

    /// Whether the current stream records its work into a caller's graph.
    pub fn is_capturing(&self) -> bool {
        self.is_capturing
    }

    /// Makes a caller's stream current.
    ///
    /// # Safety
    ///
    /// It is of this GPU, and lives until [`leave`](Self::leave).
    pub unsafe fn enter(&mut self, stream: usize) -> Result<(), Error> {
        let (stream, mut status) = (stream_handle(stream), 0);
        // SAFETY: the caller vouches for the stream, and `status` is a place for the answer.
        self.call(|api| unsafe { (api.capture_status)(stream, &mut status) })?;
        // A capture may not wait for work outside it.
        if status == NOT_CAPTURING {
            let handover = self.handover()?;
            // SAFETY: the event and both streams are live.
            unsafe {
                if self.has_own_work.get() {
                    self.call(|api| (api.record_event)(handover, self.own))?;
                    self.has_own_work.set(false);
                }
                self.call(|api| (api.wait_event)(stream, handover, 0))?;
            }
        } else {
            // SAFETY: the caller vouches for the stream.
            unsafe { share_with_capture(&*self.gpu, stream, &self.share) }?;
            self.captured = self.allocations.len();
        }
        self.is_capturing = status != NOT_CAPTURING;
        self.current.store(stream, Ordering::Relaxed);
        Ok(())
    }

    /// Makes its own stream current again. The caller's may then be destroyed.
    pub fn leave(&mut self) -> Result<(), Error> {
        let stream = self.current.swap(self.own, Ordering::Relaxed);
        if take(&mut self.is_capturing) {
            return Ok(());
        }
        let handover = self.handover()?;
        // SAFETY: the event and both streams are live.
        unsafe {
            self.call(|api| (api.record_event)(handover, stream))
                .and_then(|()| self.call(|api| (api.wait_event)(self.own, handover, 0)))
                // Nothing else would keep our memory from being freed under that work.
                .inspect_err(|_| _ = self.call(|api| (api.synchronize)(stream)))
        }
    }

    fn handover(&mut self) -> Result<Handle, Error> {
        let event = self.handover.map_or_else(|| self.event_with(NO_TIMING), Ok)?;
        Ok(self.events[self.handover.insert(event).0])
    }

    /// Makes one of the driver's calls on this stream's GPU.
    fn call(&self, call: impl FnOnce(&Calls) -> Status) -> Result<(), Error> {
        self.gpu.call(|| call(self.gpu.calls()))
    }

    pub fn load_module(&mut self, image: Image) -> Result<Module, Error> {
        // SAFETY: an `Image` is whole, and is kept until its module is unloaded.
        let module = unsafe { self.gpu.load_module(image.bytes()) }?;
        self.modules.push((module, image));
        Ok(Module(self.modules.len() - 1))
    }

    /// Finds a kernel, and lets it have its dynamic shared memory. Gives the number by which runs
    /// name it, which counts from 0.
    pub fn add_kernel(&mut self, module: Module, kernel: &Kernel) -> Result<usize, Error> {
        let (module, name) = (self.modules[module.0].0, c_string(kernel.name.as_bytes())?);
        let mut handle = null_mut();
        // SAFETY: the module is loaded, and the name ends in a NUL.
        self.call(|api| unsafe { (api.find_function)(&mut handle, module, name.as_ptr()) })?;
        // SAFETY: the function was just found.
        unsafe { self.gpu.allow_shared_bytes(handle, kernel.shared_bytes) }?;
        let kinds = [
            (kernel.tensor_maps.len(), 128),
            (kernel.bindings.len(), 8),
            (kernel.parameters.len(), 4),
        ];
        let sizes = kinds.into_iter().flat_map(|(count, bytes)| std::iter::repeat_n(bytes, count));
        let starts = sizes.scan(0, |end, bytes| Some(std::mem::replace(end, *end + bytes)));
        self.functions.push(Function {
            starts: starts.filter(|_| !kernel.tensor_maps.is_empty()).collect(),
            handle,
            name: kernel.name.clone(),
            block: kernel.workgroup_size,
            shared_bytes: kernel.shared_bytes,
            is_early: kernel.starts_early
                && self.gpu.launches_early()
                && env::var_os("TOSAC_PDL").is_none_or(|value| value != "0"),
        });
        Ok(self.functions.len() - 1)
    }

    /// Both drivers align to at least 256 bytes.
    pub fn alloc(&mut self, bytes: u64) -> Result<u64, Error> {
        let mut address = 0;
        // CUDA refuses an empty allocation, and HIP gives it the address 0.
        let bytes = usize::try_from(bytes.max(1)).unwrap_or(usize::MAX);
        // SAFETY: `address` is a place for the answer.
        self.call(|api| unsafe { (api.alloc)(&mut address, bytes) })?;
        self.allocations.push(address);
        Ok(address)
    }

    /// Whether a caller's graph may use this allocation, which then has to last as long as the stream.
    pub fn is_captured(&self, address: u64) -> bool {
        self.allocations[..self.captured].contains(&address)
    }

    pub fn free(&mut self, address: u64) -> Result<(), Error> {
        self.synchronize()?;
        let Some(position) = self.allocations.iter().position(|&known| known == address) else {
            return Ok(());
        };
        self.allocations.swap_remove(position);
        // SAFETY: the allocation is ours, is released once, and no work uses it any more.
        self.call(|api| unsafe { (api.free)(address) })
    }

    /// Waits only if the data finds no room in the staging memory.
    pub fn write(&mut self, to: u64, data: &[u8]) -> Result<(), Error> {
        if data.is_empty() {
            return Ok(());
        }
        let staged = self.staging.put(data);
        let from = staged.map_or(data.as_ptr(), |place| place.cast_const());
        // SAFETY: `from` has this length. Staged bytes stay as they are until the next wait, and
        // `data` stays borrowed until the copy has ended, just below.
        let queued = self.call(|api| unsafe { (api.write)(to, from, data.len(), self.handle()) });
        if staged.is_some() { queued } else { queued.and(self.synchronize()) }
    }

    /// Fills each slice from its address, with one wait for them and for all earlier work.
    pub fn read(&mut self, parts: &mut [(u64, &mut [u8])]) -> Result<(), Error> {
        let mut staged = Vec::new();
        let mut wanted = parts.iter_mut().filter(|(_, data)| !data.is_empty());
        let queued = wanted.try_for_each(|(from, data)| {
            let (target, bytes) = (data.as_mut_ptr(), data.len());
            let place = self.staging.take(bytes);
            staged.extend(place.map(|place| (place, target, bytes)));
            let to = place.unwrap_or(target);
            // SAFETY: `to` has this length, and is ours until the copy has ended, just below.
            self.call(|api| unsafe { (api.read)(to, *from, bytes, self.handle()) })
        });
        queued.and(self.synchronize())?;
        for (place, target, bytes) in staged {
            // SAFETY: the device has filled the place, and the target is a slice of that length.
            unsafe { ptr::copy_nonoverlapping(place, target, bytes) };
        }
        Ok(())
    }

    /// Queues a read of each address and length into slot 0 or 1, unless no memory can be pinned.
    pub fn start_read(&mut self, slot: usize, parts: &[(u64, usize)]) -> Result<bool, Error> {
        let bytes = parts.iter().map(|(_, bytes)| bytes).sum::<usize>().max(1);
        if self.readbacks[slot].as_ref().is_none_or(|readback| readback.capacity < bytes) {
            if self.readbacks[slot].is_some() {
                // A loop leaves its last read unfinished.
                self.synchronize()?;
            }
            self.readbacks[slot] = Readback::new(&self.gpu, bytes)?;
        }
        let stream = self.handle();
        let Some(readback) = &mut self.readbacks[slot] else { return Ok(false) };
        // SAFETY: it has room, and the current stream comes after all earlier work.
        unsafe { readback.start(parts, stream) }.map(|()| true)
    }

    /// Waits for that read alone.
    pub fn finish_read(&self, slot: usize) -> Result<Vec<Vec<u8>>, Error> {
        self.readbacks[slot].as_ref().expect("a read was started").finish()
    }

    /// Queues the commands one by one.
    pub fn start(&mut self, run: &Run) -> Result<(), Error> {
        run.commands().try_for_each(|command| match command {
            Command::Launch { kernel, grid, arguments } => {
                self.with_launch(kernel, grid, arguments, |launch| self.launch(launch)).map_err(
                    |error| error.context(format!("launching {}", self.functions[kernel].name)),
                )
            }
            Command::Copy(DeviceCopy { from, to, bytes }) => {
                // SAFETY: only device memory is touched, and it is not freed before a wait.
                self.call(|api| unsafe { (api.copy)(to, from, bytes, self.handle()) })
            }
        })
    }

    fn launch(&self, launch: &Launch) -> Result<(), Error> {
        let Launch {
            function,
            grid: [gx, gy, gz],
            block: [bx, by, bz],
            shared_bytes,
            extra,
            arguments,
            is_early,
        } = *launch;
        let stream = self.handle();
        // SAFETY: `extra` has its end mark, and the driver copies the arguments before it returns.
        // The kernel is given only device memory, which is not freed before the stream has drained.
        self.call(|api| unsafe {
            if is_early {
                return self.gpu.launch_early(launch, stream);
            }
            (api.launch)(function, gx, gy, gz, bx, by, bz, shared_bytes, stream, arguments, extra)
        })
    }

    /// Describes a launch to `take`, during which its pointers are valid.
    pub fn with_launch<T>(
        &self,
        kernel: usize,
        grid: [u32; 3],
        arguments: &[u8],
        take: impl FnOnce(&Launch) -> T,
    ) -> T {
        // The arguments go as one buffer with its size. An array of pointers to them has no length,
        // so the driver would read past it if the code had more parameters than the manifest says.
        let mut size = arguments.len();
        // HIP's launch ignores the size, and reads as much as the code declares.
        let mut padded = vec![0u8; size.max(MAX_ARGUMENT_BYTES)];
        padded[..size].copy_from_slice(arguments);
        let mut extra: [*mut c_void; 5] = [
            ptr::without_provenance_mut(PARAM_BUFFER_POINTER),
            padded.as_mut_ptr().cast(),
            ptr::without_provenance_mut(PARAM_BUFFER_SIZE),
            (&raw mut size).cast(),
            ptr::without_provenance_mut(D::PARAM_END),
        ];
        let Function { handle: function, block, shared_bytes, is_early, ref starts, .. } =
            self.functions[kernel];
        let (first, mut pointers) = (extra[1], Vec::new());
        let (extra, arguments) = if !starts.is_empty() {
            pointers.extend(starts.iter().map(|&start| first.wrapping_byte_add(start)));
            // One for each argument that any code could declare.
            pointers.resize(pointers.len().max(MAX_ARGUMENT_BYTES), first);
            (null_mut(), pointers.as_mut_ptr())
        } else {
            (if arguments.is_empty() { null_mut() } else { extra.as_mut_ptr() }, null_mut())
        };
        take(&Launch { function, grid, block, shared_bytes, is_early, extra, arguments })
    }

    pub fn synchronize(&mut self) -> Result<(), Error> {
        // SAFETY: the stream lives as long as `self`.
        self.call(|api| unsafe { (api.synchronize)(self.handle()) })?;
        // SAFETY: every transfer has ended.
        unsafe { self.staging.release() };
        Ok(())
    }

    /// One that records times.
    pub fn event(&mut self) -> Result<Event, Error> {
        self.event_with(0)
    }

    fn event_with(&mut self, flags: c_uint) -> Result<Event, Error> {
        let mut event = null_mut();
        // SAFETY: `event` is a place for the answer.
        self.call(|api| unsafe { (api.create_event)(&mut event, flags) })?;
        self.events.push(event);
        Ok(Event(self.events.len() - 1))
    }

    pub fn record(&mut self, event: Event) -> Result<(), Error> {
        let event = self.events[event.0];
        // SAFETY: the event and the stream live as long as `self`.
        self.call(|api| unsafe { (api.record_event)(event, self.handle()) })
    }

    /// The stream must have passed both events.
    pub fn elapsed(&self, start: Event, end: Event) -> Result<Duration, Error> {
        let (start, end, mut milliseconds) = (self.events[start.0], self.events[end.0], 0.0);
        // SAFETY: the events live as long as `self`, and `milliseconds` is a place for the answer.
        self.call(|api| unsafe { (api.elapsed_time)(&mut milliseconds, start, end) })?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl<D: Driver> Drop for Stream<D> {
    fn drop(&mut self) {
        // Errors are ignored: after a kernel's fault, every call in the context repeats it.
        // SAFETY: each handle is ours and is released once, after the work that uses it has ended.
        let _ = self.call(|api| unsafe {
            let _ = (api.synchronize)(self.own);
            self.events.iter().for_each(|&event| _ = (api.destroy_event)(event));
            (api.destroy_stream)(self.own)
        });
        let (modules, allocations) = (take(&mut self.modules), take(&mut self.allocations));
        let _ = self.share.set(Remains { gpu: self.gpu.clone(), modules, allocations });
    }
}
