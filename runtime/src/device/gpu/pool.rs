//! Device memory for results that callers keep.
//!
//! Whoever drops a result may still have work on it in flight, on streams that we do not know. So it
//! is used again only after a wait for the whole GPU, and many results share each such wait.

use std::ptr::null_mut;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::driver::{Driver, Handle, NO_TIMING, stream_handle};
use crate::device::Lease;
use crate::manifest::Buffer;
use crate::{Error, ErrorKind};

/// The dropped results of this many calls, or this many bytes of them, are worth a wait.
const CALLS_PER_WAIT: usize = 16;
const BYTES_PER_WAIT: u64 = 256 << 20;
/// Past this, dropped results are freed at once, since no further call may come.
const MOST_DROPPED_BYTES: u64 = 1 << 30;

/// It is freed when it is dropped, so no work may use it then.
struct Block<D: Driver> {
    gpu: Arc<D>,
    address: u64,
    bytes: u64,
    /// An event for the work that fills it.
    filled: Handle,
}

// SAFETY: the memory and the event belong to the GPU, whose API is thread-safe.
unsafe impl<D: Driver> Send for Block<D> {}
// SAFETY: as for `Send`.
unsafe impl<D: Driver> Sync for Block<D> {}

impl<D: Driver> Block<D> {
    fn new(gpu: &Arc<D>, bytes: u64) -> Result<Self, Error> {
        let (api, mut address) = (gpu.calls(), 0);
        let length = usize::try_from(bytes).unwrap_or(usize::MAX);
        // SAFETY: `address` is a place for the answer.
        gpu.call(|| unsafe { (api.alloc)(&mut address, length) })?;
        let mut block = Self { gpu: gpu.clone(), address, bytes, filled: null_mut() };
        // SAFETY: `filled` is a place for the answer.
        gpu.call(|| unsafe { (api.create_event)(&mut block.filled, NO_TIMING) })?;
        Ok(block)
    }
}

impl<D: Driver> Drop for Block<D> {
    fn drop(&mut self) {
        let api = self.gpu.calls();
        // SAFETY: each is released once, and no work uses the memory.
        let _ = self.gpu.call(|| unsafe {
            if !self.filled.is_null() {
                let _ = (api.destroy_event)(self.filled);
            }
            (api.free)(self.address)
        });
    }
}

fn wait_for_all<D: Driver>(gpu: &D) -> Result<(), Error> {
    // SAFETY: it takes nothing but the current GPU.
    gpu.call(|| unsafe { (gpu.calls().synchronize_device)() })
}

struct Blocks<D: Driver> {
    /// No work uses these.
    idle: Vec<Block<D>>,
    /// Work may still use these.
    dropped: Vec<Block<D>>,
    dropped_bytes: u64,
}

impl<D: Driver> Blocks<D> {
    fn new() -> Self {
        Self { idle: Vec::new(), dropped: Vec::new(), dropped_bytes: 0 }
    }

    fn take_idle(&mut self, bytes: u64) -> Option<Block<D>> {
        let fits = |block: &Block<D>| bytes <= block.bytes && block.bytes / 2 <= bytes;
        self.idle.iter().position(fits).map(|index| self.idle.swap_remove(index))
    }

    /// Makes the dropped blocks idle, and frees those that nobody has wanted since the last time.
    fn recycle(&mut self) -> Result<(), Error> {
        self.dropped.first().map_or(Ok(()), |block| wait_for_all(&*block.gpu))?;
        (self.idle, self.dropped_bytes) = (std::mem::take(&mut self.dropped), 0);
        Ok(())
    }

    fn free_all(&mut self) -> Result<(), Error> {
        self.recycle().map(|()| self.idle.clear())
    }
}

impl<D: Driver> Drop for Blocks<D> {
    fn drop(&mut self) {
        let _ = self.free_all();
    }
}

fn lock<D: Driver>(blocks: &Mutex<Blocks<D>>) -> MutexGuard<'_, Blocks<D>> {
    blocks.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Pool<D: Driver>(Arc<Mutex<Blocks<D>>>);

impl<D: Driver> Pool<D> {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(Blocks::new())))
    }

    pub fn lease(&self, gpu: &Arc<D>, sizes: &[u64]) -> Result<Vec<Box<dyn Lease>>, Error> {
        let lease = |(index, &bytes): (usize, &u64)| {
            let block = self.block(gpu, bytes.max(1), CALLS_PER_WAIT * sizes.len());
            let block = Some(block.map_err(|error| error.context(Buffer::Output(index)))?);
            Ok(Box::new(Leased { block, pool: Arc::downgrade(&self.0) }) as Box<dyn Lease>)
        };
        sizes.iter().enumerate().map(lease).collect()
    }

    fn block(&self, gpu: &Arc<D>, bytes: u64, per_wait: usize) -> Result<Block<D>, Error> {
        let mut blocks = lock(&self.0);
        let mut idle = blocks.take_idle(bytes);
        let is_due = blocks.dropped.len() >= per_wait || blocks.dropped_bytes >= BYTES_PER_WAIT;
        if idle.is_none() && is_due {
            blocks.recycle()?;
            idle = blocks.take_idle(bytes);
        }
        match idle.map_or_else(|| Block::new(gpu, bytes), Ok) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                blocks.free_all().and_then(|()| Block::new(gpu, bytes))
            }
            block => block,
        }
    }
}

struct Leased<D: Driver> {
    /// `None` only while it is dropped.
    block: Option<Block<D>>,
    pool: Weak<Mutex<Blocks<D>>>,
}

impl<D: Driver> Leased<D> {
    fn block(&self) -> &Block<D> {
        self.block.as_ref().expect("it has not been dropped")
    }
}

impl<D: Driver> Lease for Leased<D> {
    fn address(&self) -> u64 {
        self.block().address
    }

    unsafe fn filled_on(&self, stream: usize) -> Result<(), Error> {
        let Block { gpu, filled, .. } = self.block();
        // SAFETY: the event is live, and the caller vouches for the stream.
        gpu.call(|| unsafe { (gpu.calls().record_event)(*filled, stream_handle(stream)) })
    }

    unsafe fn ready_on(&self, stream: usize) -> Result<(), Error> {
        let Block { gpu, filled, .. } = self.block();
        // SAFETY: the event is live, and the caller vouches for the stream.
        gpu.call(|| unsafe { (gpu.calls().wait_event)(stream_handle(stream), *filled, 0) })
    }

    fn read(&self, data: &mut [u8]) -> Result<(), Error> {
        let Block { gpu, address, .. } = self.block();
        let (api, to, bytes) = (gpu.calls(), data.as_mut_ptr(), data.len());
        // SAFETY: the default stream is always there, and `data` stays borrowed until the copy ends.
        unsafe {
            self.ready_on(0)?;
            if bytes > 0 {
                gpu.call(|| (api.read)(to, *address, bytes, null_mut()))?;
            }
            gpu.call(|| (api.synchronize)(null_mut()))
        }
    }
}

impl<D: Driver> Drop for Leased<D> {
    fn drop(&mut self) {
        let Some(block) = self.block.take() else { return };
        let Some(pool) = self.pool.upgrade() else {
            let _ = wait_for_all(&*block.gpu);
            return;
        };
        let mut blocks = lock(&pool);
        blocks.dropped_bytes += block.bytes;
        blocks.dropped.push(block);
        if blocks.dropped_bytes > MOST_DROPPED_BYTES {
            let _ = blocks.free_all();
        }
    }
}
