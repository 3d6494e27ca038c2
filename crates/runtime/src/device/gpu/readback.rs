//! A read from the device that the host waits for later, and without the work that was queued since.

use std::ptr::null_mut;
use std::slice;
use std::sync::Arc;

use super::driver::{Driver, Handle, NO_TIMING};
use crate::Error;

/// Pinned memory, and an event that says when it is filled. It must outlast its transfers.
pub struct Readback<D: Driver> {
    gpu: Arc<D>,
    start: *mut u8,
    pub capacity: usize,
    filled: Handle,
    /// Of the parts of the last read.
    lengths: Vec<usize>,
}

impl<D: Driver> Readback<D> {
    /// `None` if the system would pin no memory.
    pub fn new(gpu: &Arc<D>, capacity: usize) -> Result<Option<Self>, Error> {
        let (api, mut start) = (gpu.calls(), null_mut());
        // SAFETY: `start` is a place for the answer.
        if gpu.call(|| unsafe { (api.alloc_pinned)(&mut start, capacity, 0) }).is_err() {
            return Ok(None);
        }
        let mut new =
            Self { gpu: gpu.clone(), start, capacity, filled: null_mut(), lengths: Vec::new() };
        // SAFETY: `filled` is a place for the answer.
        gpu.call(|| unsafe { (api.create_event)(&mut new.filled, NO_TIMING) })?;
        Ok(Some(new))
    }

    /// Queues a read of each address and length.
    ///
    /// # Safety
    ///
    /// The parts fit its capacity. `stream` is live, and comes after the stream of any earlier read.
    pub unsafe fn start(&mut self, parts: &[(u64, usize)], stream: Handle) -> Result<(), Error> {
        let (api, mut to) = (self.gpu.calls(), self.start);
        self.lengths.clear();
        for &(from, bytes) in parts.iter().filter(|(_, bytes)| *bytes > 0) {
            // SAFETY: the caller vouches for the room and the stream.
            self.gpu.call(|| unsafe { (api.read)(to, from, bytes, stream) })?;
            to = to.wrapping_add(bytes);
        }
        // SAFETY: the event is live, and the caller vouches for the stream.
        self.gpu.call(|| unsafe { (api.record_event)(self.filled, stream) })?;
        self.lengths.extend(parts.iter().map(|(_, bytes)| bytes));
        Ok(())
    }

    /// Waits for the last read, and gives its parts.
    pub fn finish(&self) -> Result<Vec<Vec<u8>>, Error> {
        // SAFETY: the event is live.
        self.gpu.call(|| unsafe { (self.gpu.calls().synchronize_event)(self.filled) })?;
        // SAFETY: the device has filled that many bytes, and has no other transfer to them.
        let mut rest = unsafe { slice::from_raw_parts(self.start, self.lengths.iter().sum()) };
        let part = |&length: &usize| rest.split_off(..length).unwrap_or_default().to_vec();
        Ok(self.lengths.iter().map(part).collect())
    }
}

impl<D: Driver> Drop for Readback<D> {
    fn drop(&mut self) {
        // SAFETY: both are released once, and the stream that owns them has waited for its transfers.
        let _ = self.gpu.call(|| unsafe {
            let api = self.gpu.calls();
            if !self.filled.is_null() {
                let _ = (api.destroy_event)(self.filled);
            }
            (api.free_pinned)(self.start)
        });
    }
}
