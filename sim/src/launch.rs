//! The description of a launch.

/// One launch of one kernel.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    pub kernel: &'a str,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    /// One for each `.param` of the kernel.
    pub args: &'a [Arg],
    /// Whether to count memory traffic. Without it the profile has only `warp_instructions`.
    pub profile: bool,
}

/// The value of one kernel parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Arg {
    /// A pointer, and the range of global memory that it opens to the kernel.
    /// Ranges may repeat and overlap.
    Buffer { address: u64, bytes: u64, writable: bool },
    /// A scalar or a structure, little-endian, of exactly the parameter's size.
    Bytes(Vec<u8>),
}
