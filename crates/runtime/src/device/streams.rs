//! What a call on a caller's stream needs of CUDA and HIP.

use super::Span;
use crate::Error;
use crate::layout::Layout;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Direction {
    /// From a caller's tensor to dense memory.
    Gather,
    Scatter,
}

/// A queue whose work can go to any stream of its GPU.
pub(crate) trait Streams {
    /// Sends the work from now on to `stream`, after all earlier work. Says whether the stream is
    /// being captured, in which case the order is the caller's to keep.
    ///
    /// # Safety
    ///
    /// `stream` is of this GPU, and lives until [`leave`](Self::leave).
    unsafe fn enter(&mut self, stream: usize) -> Result<bool, Error>;
    /// Goes back to the queue's own stream.
    fn leave(&mut self) -> Result<(), Error>;
    /// Lets graphs hold launches on a caller's memory, for one whose addresses mostly stay.
    fn expect_same_addresses(&mut self);
    /// Readies [`copy_strided`](Self::copy_strided).
    fn load_strided_copy(&mut self) -> Result<(), Error>;
    /// With `is_bool`, each byte becomes 0 or 1.
    fn copy_strided(
        &mut self,
        dense: Span,
        strided: &Layout,
        direction: Direction,
        is_bool: bool,
    ) -> Result<(), Error>;
    /// Memory for the results of one call, which no work uses that comes after the earlier calls.
    fn lease(&mut self, sizes: &[u64]) -> Result<Vec<Box<dyn Lease>>, Error>;
}

/// Device memory that may outlive its queue, and may be dropped while work still uses it.
pub(crate) trait Lease: Send + Sync {
    /// For the call that fills it.
    fn address(&self) -> u64;
    /// The address, for anyone else.
    fn lend(&self) -> u64;
    /// Says that it is filled by the work on `stream` so far.
    ///
    /// # Safety
    ///
    /// `stream` is live, and of this GPU.
    unsafe fn filled_on(&self, stream: usize) -> Result<(), Error>;
    /// Makes `stream` wait until it is filled.
    ///
    /// # Safety
    ///
    /// `stream` is live.
    unsafe fn ready_on(&self, stream: usize) -> Result<(), Error>;
    /// Waits until it is filled, and reads its first bytes.
    fn read(&self, data: &mut [u8]) -> Result<(), Error>;
}
