//! What a dropped program leaves: its memory and its code, which last as long as a caller's graph
//! that has captured one of its calls.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ptr::{null, null_mut};
use std::sync::{Arc, OnceLock};
use std::thread;

use super::driver::{Driver, Handle, MOVE_TO_GRAPH, NO_DESTRUCTOR_SYNC, UserObjectCalls};
use super::rtc::Image;
use crate::Error;

/// No work may use them when they are dropped.
pub struct Remains<D: Driver> {
    pub gpu: Arc<D>,
    pub modules: Vec<(Handle, Image)>,
    pub allocations: Vec<u64>,
}

// SAFETY: the handles belong to the GPU, whose API is thread-safe.
unsafe impl<D: Driver> Send for Remains<D> {}
// SAFETY: as for `Send`.
unsafe impl<D: Driver> Sync for Remains<D> {}

impl<D: Driver> Drop for Remains<D> {
    fn drop(&mut self) {
        let api = self.gpu.calls();
        // SAFETY: each is ours, and is released once.
        let _ = self.gpu.call(|| unsafe {
            self.allocations.iter().for_each(|&address| _ = (api.free)(address));
            self.modules.iter().for_each(|&(module, _)| _ = (api.unload_module)(module));
            0
        });
    }
}

/// The program and each graph have one. It is empty until the program is dropped.
pub type Share<D> = Arc<OnceLock<Remains<D>>>;

/// Gives a share to the graph that `stream` is being captured into, which passes it on to its
/// instances. A driver before CUDA 11.3 has no way to.
///
/// # Safety
///
/// `stream` is live, and of this GPU.
pub unsafe fn share_with_capture<D: Driver>(
    gpu: &D,
    stream: Handle,
    share: &Share<D>,
) -> Result<(), Error> {
    let Some(UserObjectCalls { capture_info, create, retain }) = gpu.calls().user_objects else {
        return Ok(());
    };
    let (mut graph, mut object) = (null_mut(), null_mut());
    // SAFETY: the caller vouches for the stream, and the rest are places for answers.
    gpu.call(|| unsafe { capture_info(stream, &mut 0, &mut 0, &mut graph, &mut null(), &mut 0) })?;
    // A capture that is already spoilt has no graph.
    if graph.is_null() {
        return Ok(());
    }
    let raw = Arc::into_raw(share.clone()).cast_mut().cast();
    // SAFETY: `raw` is taken back once: by the driver's call of `release`, or here if none can come.
    // The graph lives while its capture does.
    unsafe {
        gpu.call(|| create(&mut object, raw, release::<D>, 1, NO_DESTRUCTOR_SYNC))
            .inspect_err(|_| release::<D>(raw))?;
        gpu.call(|| retain(graph, object, 1, MOVE_TO_GRAPH))
    }
}

/// The driver calls this when a graph, its instances and their launches are all gone.
unsafe extern "C" fn release<D: Driver>(raw: *mut c_void) {
    // SAFETY: it is a share that `share_with_capture` gave away.
    let share: Share<D> = unsafe { Arc::from_raw(raw.cast_const().cast()) };
    if let Some(last) = Arc::into_inner(share) {
        // The driver must not be called from here, even if no thread can be had.
        let last = ManuallyDrop::new(last);
        let _ = thread::Builder::new().spawn(move || drop(ManuallyDrop::into_inner(last)));
    }
}
