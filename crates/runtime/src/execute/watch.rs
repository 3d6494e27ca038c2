//! Showing a caller some outputs after each round of a loop.
//!
//! An output that the loop carries is there to be read. One that a step after the loop makes, such as
//! a counter's value, is made early by that same step.

use std::ops::ControlFlow;

use super::{Plan, fixed};
use crate::device::Span;
use crate::manifest::{Access, Buffer, LoopKind, Step, TensorType, Use};
use crate::program::bytes;
use crate::{Error, ErrorKind, Manifest, Tensor};

/// What [`Program::run_streaming`](crate::Program::run_streaming) takes.
#[allow(missing_debug_implementations)]
pub struct Watcher<'a> {
    /// By their numbers.
    pub outputs: &'a [usize],
    /// Gets the number of rounds that are done, and those outputs.
    pub on_round: &'a mut dyn FnMut(u64, &[Tensor]) -> ControlFlow<()>,
}

pub(super) struct Watch<'a> {
    /// Of the loop, in the host program.
    pub position: usize,
    /// The steps after it that make the outputs.
    pub early: Vec<Step>,
    types: Vec<TensorType>,
    watcher: Watcher<'a>,
}

impl<'a> Watch<'a> {
    /// `manifest` has the sizes of this call.
    pub fn new(manifest: &Manifest, watcher: Watcher<'a>) -> Result<Self, Error> {
        let Manifest { entry, program, outputs, .. } = manifest;
        let refused = |message| Error::new(ErrorKind::Usage, message);
        let is_loop =
            |step: &Step| matches!(step, Step::While { kind, .. } if *kind != LoopKind::Internal);
        let position = program.iter().rposition(is_loop).ok_or_else(|| {
            refused(format!("@{entry} has no loop to stream, or has one only inside a branch"))
        })?;
        let ty = |&output: &usize| {
            let missing = || refused(format!("@{entry} has no output {output} to watch"));
            outputs.get(output).cloned().ok_or_else(missing)
        };
        let types = watcher.outputs.iter().map(ty).collect::<Result<_, _>>()?;
        let early = early_steps(manifest, position, watcher.outputs).map_err(|output| {
            refused(format!(
                "output {output} of @{entry} cannot be watched, since too much happens to it after \
                 the loop; return what the loop carries"
            ))
        })?;
        Ok(Self { position, early, types, watcher })
    }

    pub fn spans(&self, plan: &Plan) -> Vec<Span> {
        let span = |(&output, ty): (&usize, _)| Span { bytes: bytes(ty), ..plan.outputs[output] };
        self.watcher.outputs.iter().zip(&self.types).map(span).collect()
    }

    pub fn tell(&mut self, rounds: u64, parts: Vec<Vec<u8>>) -> Result<ControlFlow<()>, Error> {
        let tensor = |(ty, data): (&TensorType, _)| {
            Tensor::new(ty.element, ty.shape.iter().map(fixed).collect(), data)
                .map_err(|error| Error::new(ErrorKind::Fault, error.to_string()))
        };
        let tensors: Vec<_> = self.types.iter().zip(parts).map(tensor).collect::<Result<_, _>>()?;
        Ok((self.watcher.on_round)(rounds, &tensors))
    }
}

/// The steps after the loop at `position` that write these outputs, or else an output whose steps
/// cannot run between two rounds.
///
/// A step can if it needs nothing from the steps that are left out, and writes only outputs that the
/// program has not touched by then. What it reads is then live throughout the loop.
fn early_steps(
    manifest: &Manifest,
    position: usize,
    outputs: &[usize],
) -> Result<Vec<Step>, usize> {
    let (head, tail) = manifest.program.split_at(position + 1);
    let uses = |steps| Step::all(steps).flat_map(|step| step.uses(&manifest.kernels));
    let is_output = |used: &Use| matches!(used.operand.buffer, Buffer::Output(_));
    let touched: Vec<Use> = uses(head).filter(is_output).collect();
    let (mut early, mut left_out) = (Vec::new(), Vec::new());
    for step in tail {
        let own = || uses(std::slice::from_ref(step));
        let written: Vec<Use> = own().filter(|used| used.access == Access::Write).collect();
        let is_written =
            |&output: &usize| written.iter().any(|it| it.operand.buffer == Buffer::Output(output));
        let Some(output) = outputs.iter().copied().find(is_written) else {
            left_out.extend(written);
            continue;
        };
        let meets = |used: &Use, others: &[Use]| others.iter().any(|other| overlap(used, other));
        let can_be_early = matches!(step, Step::Launch { .. } | Step::Copy { .. })
            && written.iter().all(|used| is_output(used) && !meets(used, &touched))
            && !own().any(|used| meets(&used, &left_out));
        if !can_be_early {
            return Err(output);
        }
        early.push(step.clone());
    }
    Ok(early)
}

fn overlap(a: &Use, b: &Use) -> bool {
    let starts_before_end =
        |a: &Use, b: &Use| fixed(&a.operand.offset) < fixed(&b.operand.offset) + fixed(&b.bytes);
    let meet = starts_before_end(a, b) && starts_before_end(b, a);
    a.operand.buffer == b.operand.buffer && (a.operand.buffer != Buffer::Workspace || meet)
}
