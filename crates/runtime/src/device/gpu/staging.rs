//! Pinned host memory, through which small tensors pass to and from the device.
//!
//! A transfer of ordinary memory may block the host, and its memory must outlast it, so each one
//! costs a wait. A transfer of pinned memory is only queued.

use std::cell::OnceCell;
use std::ptr::{self, null_mut};
use std::sync::Arc;

use super::driver::Driver;

const BYTES: usize = 4 << 20;
/// For a bigger tensor, one more copy on the host would cost more than the wait that it saves.
const MOST_BYTES_EACH: usize = 1 << 20;
/// Keeps each transfer on cache lines of its own.
const ALIGNMENT: usize = 256;

/// It must outlast the transfers that use it.
pub struct Staging<D: Driver> {
    gpu: Arc<D>,
    /// Set by the first transfer. `None` if the system would pin no memory, and then nothing is staged.
    start: OnceCell<Option<*mut u8>>,
    /// How much of it the transfers in flight may use.
    used: usize,
}

impl<D: Driver> Staging<D> {
    pub fn new(gpu: Arc<D>) -> Self {
        Self { gpu, start: OnceCell::new(), used: 0 }
    }

    /// A place of this size that nothing else uses until [`release`](Self::release), if one is left.
    pub fn take(&mut self, bytes: usize) -> Option<*mut u8> {
        if bytes > MOST_BYTES_EACH.min(BYTES - self.used) {
            return None;
        }
        let place = (*self.start.get_or_init(|| pin(&*self.gpu)))?.wrapping_add(self.used);
        self.used += bytes.next_multiple_of(ALIGNMENT);
        Some(place)
    }

    /// Takes a place, and copies `data` there.
    pub fn put(&mut self, data: &[u8]) -> Option<*mut u8> {
        let place = self.take(data.len())?;
        // SAFETY: the place is as long as `data`, and no transfer uses it.
        unsafe { ptr::copy_nonoverlapping(data.as_ptr(), place, data.len()) };
        Some(place)
    }

    /// Lets all places be taken again. They keep their contents until then.
    ///
    /// # Safety
    ///
    /// No transfer is in flight.
    pub unsafe fn release(&mut self) {
        self.used = 0;
    }
}

fn pin(gpu: &impl Driver) -> Option<*mut u8> {
    let mut start = null_mut();
    // SAFETY: `start` is a place for the answer.
    let pinned = gpu.call(|| unsafe { (gpu.calls().alloc_pinned)(&mut start, BYTES, 0) });
    pinned.ok().map(|()| start)
}

impl<D: Driver> Drop for Staging<D> {
    fn drop(&mut self) {
        if let Some(&Some(start)) = self.start.get() {
            // SAFETY: it is freed once, and the stream that owns it has waited for its transfers.
            let _ = self.gpu.call(|| unsafe { (self.gpu.calls().free_pinned)(start) });
        }
    }
}
