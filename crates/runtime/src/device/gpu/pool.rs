//! Device memory for results that callers keep.
//!
//! Whoever was lent a result's address may still have work on it in flight when it is dropped, on
//! streams that we do not know. A wait for the whole GPU would spoil any capture on it. So such memory
//! goes back to the driver, which waits for that work itself, and many results share each such wait.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::driver::{Driver, Handle, NO_TIMING, NON_BLOCKING, stream_handle};
use crate::device::Lease;
use crate::manifest::Buffer;
use crate::{Error, ErrorKind};

/// The dropped results of this many calls, or this many bytes of them, are worth a wait.
const CALLS_PER_WAIT: usize = 16;
const BYTES_PER_WAIT: u64 = 256 << 20;
/// Past this, dropped results are freed at once, since no further call may come.
const MOST_DROPPED_BYTES: u64 = 1 << 30;

struct Block<D: Driver> {
    gpu: Arc<D>,
    address: u64,
    bytes: u64,
    /// An event for the work that fills it.
    filled: Handle,
    /// Until then, only its program uses it, whose calls come one after another.
    is_lent: AtomicBool,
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
        let (filled, is_lent) = (null_mut(), AtomicBool::new(false));
        let mut block = Self { gpu: gpu.clone(), address, bytes, filled, is_lent };
        // SAFETY: `filled` is a place for the answer.
        gpu.call(|| unsafe { (api.create_event)(&mut block.filled, NO_TIMING) })?;
        Ok(block)
    }
}

impl<D: Driver> Drop for Block<D> {
    fn drop(&mut self) {
        let api = self.gpu.calls();
        // SAFETY: each is released once. The driver lets the work that uses the memory end first.
        let _ = self.gpu.call(|| unsafe {
            if !self.filled.is_null() {
                let _ = (api.destroy_event)(self.filled);
            }
            (api.free)(self.address)
        });
    }
}

/// A stream on which the host waits for results and copies them. The default stream would not do:
/// its use spoils the capture of any stream that blocks.
struct Reader<D: Driver> {
    gpu: Arc<D>,
    stream: Handle,
}

// SAFETY: the stream belongs to the GPU, whose API is thread-safe.
unsafe impl<D: Driver> Send for Reader<D> {}
// SAFETY: as for `Send`.
unsafe impl<D: Driver> Sync for Reader<D> {}

impl<D: Driver> Reader<D> {
    fn new(gpu: &Arc<D>) -> Result<Self, Error> {
        let mut stream = null_mut();
        // SAFETY: `stream` is a place for the answer.
        gpu.call(|| unsafe { (gpu.calls().create_stream)(&mut stream, NON_BLOCKING) })?;
        Ok(Self { gpu: gpu.clone(), stream })
    }
}

impl<D: Driver> Drop for Reader<D> {
    fn drop(&mut self) {
        // SAFETY: it is destroyed once, and each read has waited for its work.
        let _ = self.gpu.call(|| unsafe { (self.gpu.calls().destroy_stream)(self.stream) });
    }
}

/// The memory of results that were dropped.
struct Dropped<D: Driver>(Mutex<Vec<Block<D>>>);

impl<D: Driver> Dropped<D> {
    fn lock(&self) -> MutexGuard<'_, Vec<Block<D>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn total_bytes<D: Driver>(blocks: &[Block<D>]) -> u64 {
    blocks.iter().map(|block| block.bytes).sum()
}

pub struct Pool<D: Driver> {
    dropped: Arc<Dropped<D>>,
    /// Made for the first result.
    reader: Option<Arc<Reader<D>>>,
}

impl<D: Driver> Pool<D> {
    pub fn new() -> Self {
        Self { dropped: Arc::new(Dropped(Mutex::default())), reader: None }
    }

    pub fn lease(&mut self, gpu: &Arc<D>, sizes: &[u64]) -> Result<Vec<Box<dyn Lease>>, Error> {
        let reader = self.reader.clone().map_or_else(|| Reader::new(gpu).map(Arc::new), Ok)?;
        self.reader = Some(reader.clone());
        let lease = |(index, &bytes): (usize, &u64)| {
            let block = self.block(gpu, bytes.max(1), CALLS_PER_WAIT * sizes.len());
            let block = Some(block.map_err(|error| error.context(Buffer::Output(index)))?);
            let (pool, reader) = (Arc::downgrade(&self.dropped), reader.clone());
            Ok(Box::new(Leased { block, pool, reader }) as Box<dyn Lease>)
        };
        sizes.iter().enumerate().map(lease).collect()
    }

    fn block(&self, gpu: &Arc<D>, bytes: u64, per_wait: usize) -> Result<Block<D>, Error> {
        let mut dropped = self.dropped.lock();
        let serves = |block: &Block<D>| {
            !block.is_lent.load(Ordering::Relaxed)
                && (block.bytes / 2..=block.bytes).contains(&bytes)
        };
        if let Some(index) = dropped.iter().position(serves) {
            return Ok(dropped.swap_remove(index));
        }
        if dropped.len() >= per_wait || total_bytes(&dropped) >= BYTES_PER_WAIT {
            dropped.clear();
        }
        match Block::new(gpu, bytes) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                dropped.clear();
                Block::new(gpu, bytes)
            }
            block => block,
        }
    }
}

struct Leased<D: Driver> {
    /// `None` only while it is dropped.
    block: Option<Block<D>>,
    pool: Weak<Dropped<D>>,
    reader: Arc<Reader<D>>,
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

    fn lend(&self) -> u64 {
        self.block().is_lent.store(true, Ordering::Relaxed);
        self.address()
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
        let Block { gpu, address, filled, .. } = self.block();
        let (api, stream) = (gpu.calls(), self.reader.stream);
        let (to, bytes) = (data.as_mut_ptr(), data.len());
        // SAFETY: the stream and the event are live, and `data` stays borrowed until the copy ends.
        unsafe {
            gpu.call(|| (api.wait_event)(stream, *filled, 0))?;
            if bytes > 0 {
                gpu.call(|| (api.read)(to, *address, bytes, stream))?;
            }
            gpu.call(|| (api.synchronize)(stream))
        }
    }
}

impl<D: Driver> Drop for Leased<D> {
    fn drop(&mut self) {
        let Some(pool) = self.pool.upgrade() else { return };
        let mut dropped = pool.lock();
        dropped.extend(self.block.take());
        if total_bytes(&dropped) > MOST_DROPPED_BYTES {
            dropped.clear();
        }
    }
}
