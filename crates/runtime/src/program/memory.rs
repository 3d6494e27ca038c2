//! The device memory that is filled when a program is loaded: its weights and variables.

use std::sync::Arc;

use super::{NOTHING, allocate, shared, zeros};
use crate::device::{Lease, Queue, Span};
use crate::dlpack::DLDevice;
use crate::execute::fixed;
use crate::manifest::{Buffer, Step};
use crate::{Bundle, Error, Manifest};

/// A variable is cleared in parts, since a KV cache may be larger than the host's memory.
const MOST_ZEROS: u64 = 16 << 20;

#[derive(Default)]
pub(super) struct Memory {
    pub weights: Vec<Span>,
    pub state: Vec<Span>,
    /// The weights' memory, if other programs may have it too.
    pub shared: Vec<Arc<dyn Lease>>,
}

/// Equal weights are shared with the other programs `on` that GPU, if there is one.
pub(super) fn fill(
    queue: &mut dyn Queue,
    bundle: &Bundle,
    on: Option<DLDevice>,
) -> Result<Memory, Error> {
    let (manifest, mut memory) = (bundle.manifest(), Memory::default());
    let is_only_initial = only_initial(manifest);
    for (index, weight) in bundle.weights().iter().enumerate() {
        memory.weights.push(match on {
            _ if is_only_initial[index] => Span { bytes: weight.bytes().len() as u64, ..NOTHING },
            Some(gpu) => {
                let copy = shared::copy_of(queue, gpu, weight)?;
                let span = shared::span(&*copy, weight);
                memory.shared.push(copy);
                span
            }
            None => filled(queue, Buffer::Weight(index), weight.bytes())?,
        });
    }
    for (index, variable) in manifest.state.iter().enumerate() {
        let name = Buffer::State(index);
        memory.state.push(match variable.initial {
            Some(weight) => filled(queue, name, bundle.weights()[weight].bytes())?,
            None => cleared(queue, name, fixed(&variable.bytes))?,
        });
    }
    // A failure to send the weights belongs to the load, and not to the first call.
    queue.finish().map(|()| memory)
}

/// For each weight, whether it is a variable's first value and nothing else.
fn only_initial(manifest: &Manifest) -> Vec<bool> {
    let mut found = vec![false; manifest.weights.len()];
    manifest.state.iter().filter_map(|it| it.initial).for_each(|weight| found[weight] = true);
    for step in manifest.programs().flat_map(Step::all) {
        for used in step.uses(&manifest.kernels) {
            if let Buffer::Weight(weight) = used.operand.buffer {
                found[weight] = false;
            }
        }
    }
    found
}

fn filled(queue: &mut dyn Queue, name: Buffer, data: &[u8]) -> Result<Span, Error> {
    let span = allocate(queue, name, data.len() as u64)?;
    queue.write(span, data).map(|()| span)
}

fn cleared(queue: &mut dyn Queue, name: Buffer, bytes: u64) -> Result<Span, Error> {
    let (span, part) = (allocate(queue, name, bytes)?, zeros(bytes.min(MOST_ZEROS))?);
    for offset in (0..bytes).step_by(MOST_ZEROS as usize) {
        let bytes = MOST_ZEROS.min(bytes - offset);
        queue.write(Span { offset, bytes, ..span }, &part[..bytes as usize])?;
    }
    Ok(span)
}
