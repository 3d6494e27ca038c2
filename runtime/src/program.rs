//! The executor of the host program.

use std::fmt;
use std::time::Duration;

use crate::device::{Queue, Span};
use crate::manifest::{Buffer, Operand, Step, TensorType};
use crate::tensor::reserve;
use crate::{Bundle, Error, ErrorKind, Manifest, Profile, Tensor};

/// A bundle loaded on a device, by [`Device::load`](crate::Device::load).
///
/// It owns its device memory, so it serves one call at a time. Load a bundle once for each thread
/// that calls it.
pub struct Program {
    queue: Box<dyn Queue>,
    plan: Plan,
}

/// The host program, and the device memory that its buffers stand for.
struct Plan {
    manifest: Manifest,
    inputs: Vec<Span>,
    outputs: Vec<Span>,
    weights: Vec<Span>,
    state: Vec<Span>,
    workspace: Span,
}

impl Program {
    pub(crate) fn new(bundle: &Bundle, mut queue: Box<dyn Queue>) -> Result<Self, Error> {
        let manifest = bundle.manifest().clone();
        let mut alloc = |name: Buffer, bytes: u64| match queue.alloc(bytes) {
            Ok(buffer) => Ok(Span { buffer, offset: 0, bytes }),
            Err(error) => Err(error.context(name)),
        };
        let mut alloc_each = |name: fn(usize) -> Buffer, types: &[TensorType]| {
            let sizes =
                types.iter().map(|ty| ty.bytes().expect("a bundle's sizes do not overflow"));
            sizes.enumerate().map(|(i, bytes)| alloc(name(i), bytes)).collect::<Result<Vec<_>, _>>()
        };
        let weight_types: Vec<_> = bundle.weights().iter().map(Tensor::ty).collect();
        let inputs = alloc_each(Buffer::Input, &manifest.inputs)?;
        let outputs = alloc_each(Buffer::Output, &manifest.outputs)?;
        let weights = alloc_each(Buffer::Weight, &weight_types)?;
        let workspace = alloc(Buffer::Workspace, manifest.workspace_bytes.value())?;
        let sizes = manifest.state.iter().map(|state| state.bytes.value()).enumerate();
        let state: Vec<Span> =
            sizes.map(|(i, bytes)| alloc(Buffer::State(i), bytes)).collect::<Result<_, _>>()?;
        for (&span, weight) in weights.iter().zip(bundle.weights()) {
            queue.write(span, weight.bytes())?;
        }
        for (&span, variable) in state.iter().zip(&manifest.state) {
            match variable.initial {
                Some(weight) => queue.write(span, bundle.weights()[weight].bytes())?,
                None => queue.write(span, &zeros(span.bytes)?)?,
            }
        }
        Ok(Self { queue, plan: Plan { manifest, inputs, outputs, weights, state, workspace } })
    }

    /// The manifest of the loaded bundle.
    pub fn manifest(&self) -> &Manifest {
        &self.plan.manifest
    }

    /// Calls the program with `inputs` in argument order, and returns its results.
    pub fn run(&mut self, inputs: &[Tensor]) -> Result<Vec<Tensor>, Error> {
        self.upload(inputs)?;
        self.plan.call(&mut *self.queue)?;
        self.download()
    }

    /// Like [`run`](Self::run), and counts the memory traffic. Only the `sim` device can.
    pub fn profile(&mut self, inputs: &[Tensor]) -> Result<(Vec<Tensor>, Profile), Error> {
        self.upload(inputs)?;
        let profile = self.queue.profile(&|queue| self.plan.call(queue))?;
        Ok((self.download()?, profile))
    }

    /// Calls the program `warmup` times, then `runs` times, and returns how long each of those took.
    ///
    /// The inputs are uploaded once beforehand and no result is fetched, so the times are of device
    /// work alone. The calls are queued back to back; the host waits only to read a condition.
    pub fn bench(
        &mut self,
        inputs: &[Tensor],
        warmup: usize,
        runs: usize,
    ) -> Result<Vec<Duration>, Error> {
        self.upload(inputs)?;
        for _ in 0..warmup {
            self.plan.call(&mut *self.queue)?;
        }
        self.queue.time(runs, &|queue| self.plan.call(queue))
    }

    fn upload(&mut self, inputs: &[Tensor]) -> Result<(), Error> {
        check_inputs(&self.plan.manifest, inputs)?;
        let mut pairs = self.plan.inputs.iter().zip(inputs);
        pairs.try_for_each(|(&span, input)| self.queue.write(span, input.bytes()))
    }

    fn download(&mut self) -> Result<Vec<Tensor>, Error> {
        // A kernel's failure must not pass for a failure to read, nor go unseen with no results.
        self.queue.finish()?;
        let mut fetch = |span: Span, ty: &TensorType| {
            let mut data = zeros(span.bytes)?;
            self.queue.read(span, &mut data)?;
            Tensor::new(ty.element, ty.dimensions(), data)
                .map_err(|error| Error::new(ErrorKind::Fault, error.to_string()))
        };
        let outputs = self.plan.outputs.iter().zip(&self.plan.manifest.outputs).enumerate();
        outputs
            .map(|(i, (&span, ty))| fetch(span, ty).map_err(|e| e.context(Buffer::Output(i))))
            .collect()
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Program(@{})", self.plan.manifest.entry)
    }
}

fn zeros(bytes: u64) -> Result<Vec<u8>, Error> {
    let mut data = reserve(bytes)?;
    data.resize(bytes as usize, 0);
    Ok(data)
}

fn check_inputs(manifest: &Manifest, inputs: &[Tensor]) -> Result<(), Error> {
    let refuse = |message| Err(Error::new(ErrorKind::Tensor, message));
    let (entry, taken, given) = (&manifest.entry, manifest.inputs.len(), inputs.len());
    if taken != given {
        let types: Vec<_> = manifest.inputs.iter().map(TensorType::to_string).collect();
        let (plural, types) = (if taken == 1 { "" } else { "s" }, types.join(", "));
        return refuse(format!("@{entry}({types}) takes {taken} input{plural}, not {given}"));
    }
    for (index, (wanted, input)) in manifest.inputs.iter().zip(inputs).enumerate() {
        let found = input.ty();
        if found != *wanted {
            return refuse(format!("input {index} is {found}, but @{entry} takes {wanted} there"));
        }
    }
    Ok(())
}

impl Plan {
    fn call(&self, queue: &mut dyn Queue) -> Result<(), Error> {
        // What the last call left must not stand in for a write that is missing.
        for &span in self.outputs.iter().chain([&self.workspace]) {
            queue.forget(span)?;
        }
        self.steps(queue, &self.manifest.program)
    }

    fn steps(&self, queue: &mut dyn Queue, steps: &[Step]) -> Result<(), Error> {
        steps.iter().try_for_each(|step| self.step(queue, step))
    }

    fn step(&self, queue: &mut dyn Queue, step: &Step) -> Result<(), Error> {
        match step {
            Step::Launch { kernel, grid, operands } => {
                let grid = grid.each_ref().map(|size| size.value() as u32);
                // An empty tensor gives an empty grid, which drivers refuse.
                if grid.contains(&0) {
                    return Ok(());
                }
                let bound = operands.iter().zip(&self.manifest.kernels[*kernel].bindings);
                let spans: Vec<_> = bound
                    .map(|(operand, binding)| self.span(operand, binding.bytes.value()))
                    .collect();
                queue.launch(*kernel, grid, &spans)
            }
            Step::Copy { from, to, bytes } => {
                queue.copy(self.span(from, bytes.value()), self.span(to, bytes.value())).map_err(
                    |error| error.context(format!("copying {} to {}", from.buffer, to.buffer)),
                )
            }
            Step::While { before, condition, body } => loop {
                self.steps(queue, before)?;
                if !self.holds(queue, condition)? {
                    return Ok(());
                }
                self.steps(queue, body)?;
            },
            Step::If { condition, then, otherwise } => {
                let branch = if self.holds(queue, condition)? { then } else { otherwise };
                self.steps(queue, branch)
            }
        }
    }

    fn holds(&self, queue: &mut dyn Queue, condition: &Operand) -> Result<bool, Error> {
        let mut byte = [0];
        queue
            .read(self.span(condition, 1), &mut byte)
            .map_err(|e| e.context("reading a condition"))?;
        Ok(byte != [0])
    }

    fn span(&self, operand: &Operand, bytes: u64) -> Span {
        let whole = match operand.buffer {
            Buffer::Input(index) => self.inputs[index],
            Buffer::Output(index) => self.outputs[index],
            Buffer::Weight(index) => self.weights[index],
            Buffer::State(index) => self.state[index],
            Buffer::Workspace => self.workspace,
        };
        Span { buffer: whole.buffer, offset: operand.offset.value(), bytes }
    }
}
