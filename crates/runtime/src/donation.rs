//! A caller gives an argument up by passing its memory as an output too. If the host program is done
//! with the input before it writes the output, both use that memory as it is, and a copy from the
//! one to the other is skipped. So an update of the argument touches only what it changes.

use crate::Manifest;
use crate::manifest::{Access, Buffer, Condition, Operand, Size, Step};

impl Manifest {
    /// Whether this input and this output may start at the same address.
    #[doc(hidden)]
    pub fn may_share(&self, input: usize, output: usize) -> bool {
        let pair =
            Pair { manifest: self, input: Buffer::Input(input), output: Buffer::Output(output) };
        pair.steps(&self.program, false).is_some()
    }
}

struct Pair<'a> {
    manifest: &'a Manifest,
    input: Buffer,
    output: Buffer,
}

impl Pair<'_> {
    /// Whether the output may have been written after the steps; `None` if the input is read too late.
    fn steps(&self, steps: &[Step], is_written: bool) -> Option<bool> {
        steps.iter().try_fold(is_written, |is_written, step| self.step(step, is_written))
    }

    fn step(&self, step: &Step, is_written: bool) -> Option<bool> {
        let reading = |from: &Operand, is_written: bool| {
            (!is_written || from.buffer != self.input).then_some(is_written)
        };
        let testing = |condition: &Condition, is_written: bool| match condition {
            Condition::Flag(flag) => reading(flag, is_written),
            Condition::NotNegative(_) => Some(is_written),
        };
        match step {
            Step::Launch { kernel, operands, .. } => {
                let mut bound = operands.iter().zip(&self.manifest.kernels[*kernel].bindings);
                let writes =
                    bound.any(|(to, how)| to.buffer == self.output && how.access == Access::Write);
                operands
                    .iter()
                    .try_fold(is_written || writes, |is_written, it| reading(it, is_written))
            }
            Step::Copy { from, to, .. } => {
                let stays =
                    from.buffer == self.input && [&from.offset, &to.offset] == [&Size::Fixed(0); 2];
                reading(from, is_written || (to.buffer == self.output && !stays))
            }
            Step::Read { from, .. } => reading(from, is_written),
            Step::If { condition, then, otherwise } => {
                testing(condition, is_written)?;
                Some(self.steps(then, is_written)? | self.steps(otherwise, is_written)?)
            }
            Step::While { before, condition, body, .. } => {
                let round = |is_written: bool| {
                    self.steps(body, testing(condition, self.steps(before, is_written)?)?)
                };
                let after = round(is_written)?;
                if after == is_written { Some(after) } else { round(after) }
            }
        }
    }
}
