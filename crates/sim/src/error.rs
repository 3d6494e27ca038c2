//! What went wrong, and where.

use std::fmt;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// The rule that was broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text is not PTX, or a call's arguments make no sense.
    Invalid,
    /// An instruction, modifier or directive that the interpreter does not know.
    Unsupported,
    /// An instruction that the module's `.target` lacks.
    NotOnTarget,
    /// A launch or an allocation over a limit.
    OverLimit,
    OutOfBounds,
    Misaligned,
    /// A write to memory that the kernel may only read.
    ReadOnly,
    NeverWritten,
    /// Two accesses to one byte, at least one a write, in no defined order.
    Race,
    /// An access to the destination of a `cp.async` or TMA load, or a write to the source of a TMA
    /// store, before its wait.
    CopyInFlight,
    /// A use of the registers of a `wgmma`, or a write to its matrices, before its wait.
    MmaInFlight,
    /// A `wgmma.fence` or a `fence.proxy.async` is needed.
    MissingFence,
    /// An mbarrier that is not initialized, is used as data, or gets too many arrivals or bytes.
    BadMbarrier,
    /// A wait that no warp will ever end.
    Deadlock,
    DivergentBarrier,
    /// A warp-wide instruction without all the lanes it needs.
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
