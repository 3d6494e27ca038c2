//! Launches and copies as plain data, and which of them must wait for which.

use std::sync::Arc;

use ash::vk;

use super::pipeline::Pipeline;
use crate::manifest::Access;

#[derive(Clone, Copy, PartialEq)]
pub struct Range {
    pub buffer: vk::Buffer,
    pub offset: u64,
    pub bytes: u64,
}

impl Range {
    fn overlaps(self, other: Self) -> bool {
        self.buffer == other.buffer
            && self.offset < other.offset + other.bytes
            && other.offset < self.offset + self.bytes
    }
}

#[derive(PartialEq)]
pub struct Operand {
    pub range: Range,
    pub access: Access,
    /// Without one, the kernel has its address.
    pub binding: Option<u32>,
}

/// The values of parameters are not in it, so that a recording serves for any.
#[derive(PartialEq)]
pub enum Command {
    Launch(Launch),
    Copy { from: Range, to: Range },
}

#[derive(PartialEq)]
pub struct Launch {
    pub pipeline: Arc<Pipeline>,
    pub grid: [u32; 3],
    pub operands: Vec<Operand>,
    pub block: Option<ParameterBlock>,
}

/// A launch's part of its batch's parameters.
#[derive(PartialEq)]
pub struct ParameterBlock {
    pub binding: u32,
    pub offset: u64,
    pub bytes: u64,
}

/// Work that the host need not wait for before its end.
#[derive(Default)]
pub struct Batch {
    pub commands: Vec<Command>,
    pub parameters: Vec<u8>,
}

/// What the commands since the last barrier touch.
#[derive(Default)]
pub struct Hazards(Vec<(Range, Access)>);

impl Hazards {
    /// Takes in the next command, and says whether a barrier must come before it.
    pub fn needs_barrier(&mut self, command: &Command) -> bool {
        let touched: Vec<_> = match command {
            Command::Launch(launch) => {
                launch.operands.iter().map(|it| (it.range, it.access)).collect()
            }
            Command::Copy { from, to } => vec![(*from, Access::Read), (*to, Access::Write)],
        };
        let conflicts = |&(range, access): &(Range, Access)| {
            self.0.iter().any(|&(earlier, how)| {
                (access == Access::Write || how == Access::Write) && range.overlaps(earlier)
            })
        };
        let depends = touched.iter().any(conflicts);
        if depends {
            self.0.clear();
        }
        self.0.extend(touched);
        depends
    }
}
