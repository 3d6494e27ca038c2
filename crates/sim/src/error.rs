//! What went wrong, and where.

use std::fmt;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// The rule that was broken.
///
/// Data moves as soon as an instruction is issued. Hardware may move it at any time until the wait,
/// so any access that could see the difference is an error. An arrival on an mbarrier publishes only
/// what its own lanes did or saw. So one lane can arrive for its warp only after `bar.warp.sync`, and
/// for the warp's `wgmma` only after waiting for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text is not PTX, or a call's arguments make no sense. The warps of a warpgroup give
    /// different descriptors. `setmaxnreg` has no starting count from `.maxnreg`, or from
    /// `.minnctapersm` and a block size.
    Invalid,
    /// An instruction, modifier or directive that the interpreter does not know.
    Unsupported,
    /// An instruction that the module's `.target` lacks.
    NotOnTarget,
    /// A launch or an allocation over a limit of `.target`, `.maxntid` or `.reqntid`, or a block that
    /// has not ended after 2^31 warp instructions.
    OverLimit,
    /// An access outside a variable or the kernel's buffer arguments, even inside their allocation.
    /// A `brx.idx` index past its table. A TMA store that starts at a negative index.
    OutOfBounds,
    /// An address that is not a multiple of the whole access. Variables have only the alignment that
    /// they declare, and so has dynamic shared memory behind them. A tile needs 128 bytes, or the
    /// period of its swizzle, and a box starts at a multiple of 16 bytes.
    Misaligned,
    /// A write to memory that the kernel may only read.
    ReadOnly,
    /// A read of global or shared bytes that neither a kernel nor the host wrote.
    NeverWritten,
    /// Two accesses to one byte, at least one a write, in no defined order.
    ///
    /// - Lanes of one warp are different threads: `bar.warp.sync` orders them, and `shfl` does not.
    /// - A race between blocks is reported at the block's first such access to the 32-byte sector.
    /// - `ld.global.nc` may not read what its block wrote.
    /// - Every warp of a `wgmma` counts as reading all of A and B.
    /// - A wait may not be able to miss its phase, or pass early, if warps ran in another order.
    /// - An mbarrier's use must be ordered with its `init` and `inval`.
    Race,
    /// An access to the destination of a `cp.async` or TMA load, or a write to the source of a TMA
    /// store, before its wait. The block ends, or the mbarrier is invalidated, before that wait.
    CopyInFlight,
    /// A use of the registers of a `wgmma`, even by `mov`, a write to its matrices, or the end of its
    /// warp, before its wait.
    MmaInFlight,
    /// No `wgmma.fence` precedes a warp's first `wgmma`, or follows another use of its registers. No
    /// `fence.proxy.async` lies between a write, `cp.async` included, and TMA or `wgmma`, or between
    /// a read and a TMA load. The thread that made the access may fence before a barrier, or the
    /// issuing thread after it.
    MissingFence,
    /// An mbarrier that is not initialized, is used as data or initialized again before `inval`, or
    /// gets too many arrivals or bytes. An arrival or a copy is not known to follow the phase before.
    BadMbarrier,
    /// All warps wait or poll for 4096 turns in which no mbarrier changes, or `setmaxnreg.inc` wants
    /// more than other warps give up.
    Deadlock,
    /// A thread does not reach a barrier, even because it has exited, or threads meet at different
    /// `bar.sync` instructions.
    DivergentBarrier,
    /// A warp-wide instruction without all the lanes it needs, a `shfl` that reads an absent lane, or
    /// a warpgroup whose warps execute different instructions.
    MissingLanes,
    /// The kernel executed `trap`.
    Trap,
    /// The caller stopped the launch.
    Stopped,
}

/// A refused module, launch or memory operation. It prints as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    message: String,
    kernel: Option<String>,
    line: Option<u32>,
    block: Option<[u32; 3]>,
    thread: Option<[u32; 3]>,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: String) -> Self {
        Self(Box::new(Details {
            kind,
            message,
            kernel: None,
            line: None,
            block: None,
            thread: None,
        }))
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn kernel(&self) -> Option<&str> {
        self.0.kernel.as_deref()
    }

    /// The line of the PTX text, counted from 1.
    pub fn line(&self) -> Option<u32> {
        self.0.line
    }

    /// The `%ctaid` of the thread at fault.
    pub fn block(&self) -> Option<[u32; 3]> {
        self.0.block
    }

    /// The `%tid` of the thread at fault.
    pub fn thread(&self) -> Option<[u32; 3]> {
        self.0.thread
    }

    pub(crate) fn in_kernel(mut self, name: &str) -> Self {
        self.0.kernel = Some(name.to_owned());
        self
    }

    /// Keeps a line that is already known, since the innermost caller knows best.
    pub(crate) fn at_line(mut self, line: u32) -> Self {
        self.0.line.get_or_insert(line);
        self
    }

    pub(crate) fn by_thread(mut self, block: [u32; 3], thread: [u32; 3]) -> Self {
        self.0.block = Some(block);
        self.0.thread = Some(thread);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = [
            self.kernel().map(|name| format!("kernel {name}")),
            self.line().map(|line| format!("PTX line {line}")),
            self.block().map(|block| format!("block {block:?}")),
            self.thread().map(|thread| format!("thread {thread:?}")),
        ];
        let place: Vec<String> = place.into_iter().flatten().collect();
        if !place.is_empty() {
            write!(f, "{}: ", place.join(", "))?;
        }
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

/// An [`Error`] of the named kind, with a formatted message.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}
pub(crate) use error;
