//! The executor of the host program.

mod loops;
mod watch;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::device::{Queue, Span};
use crate::manifest::{Buffer, Condition, ElementType, Operand, Size, Step};
use crate::shapes::Values;
use crate::{Error, ErrorKind, Manifest};
pub(crate) use loops::first_round_ahead;
use watch::Watch;
pub use watch::Watcher;

/// Stops a program's call, from any thread. [`Program::interrupter`](crate::Program::interrupter)
/// gives one.
#[derive(Clone, Debug)]
pub struct Interrupter(Arc<AtomicBool>);

impl Interrupter {
    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }

    /// Makes the running call, or else the next one, fail with [`ErrorKind::Interrupted`] before its
    /// next launch, or on `sim` within one. A call that ends before that drops the request.
    pub fn interrupt(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Drops a request that came too late for its call, so that it spares the next one.
    #[doc(hidden)]
    pub fn withdraw(&self) {
        self.0.store(false, Ordering::Relaxed);
    }

    pub(crate) fn flag(&self) -> &AtomicBool {
        &self.0
    }

    pub(crate) fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    fn check(&self) -> Result<(), Error> {
        if self.is_set() { Err(interrupted()) } else { Ok(()) }
    }
}

pub(crate) fn interrupted() -> Error {
    Error::new(ErrorKind::Interrupted, "the call was interrupted")
}

/// The host program for one set of input shapes, and the device memory that its buffers stand for.
pub(crate) struct Plan {
    /// From [`Manifest::for_shapes`], and checked.
    pub manifest: Manifest,
    pub shapes: Vec<Vec<u64>>,
    pub inputs: Vec<Span>,
    pub outputs: Vec<Span>,
    pub weights: Vec<Span>,
    pub state: Vec<Span>,
    pub workspace: Span,
    pub interrupter: Interrupter,
    /// From which round on a loop is queued ahead of its condition, if any is.
    pub first_round_ahead: Option<u64>,
    /// What [`Manifest::may_share`] has said of an input and an output. It reads the whole program.
    pub sharing: HashMap<(usize, usize), bool>,
}

impl Plan {
    pub fn call(&self, queue: &mut dyn Queue, watcher: Option<Watcher>) -> Result<(), Error> {
        let watch = watcher.map(|watcher| Watch::new(&self.manifest, watcher)).transpose()?;
        // What the last call left must not stand in for a write that is missing.
        for &span in self.outputs.iter().chain([&self.workspace]) {
            queue.forget(span)?;
        }
        queue.submit()?;
        let values = Values { shapes: &self.shapes, ..Values::default() };
        let (spans, parameters) = Default::default();
        let (mut call, program) =
            (Call { plan: self, queue, values, spans, parameters }, &self.manifest.program);
        let done = match watch {
            None => call.steps(program),
            Some(watch) => {
                let position = watch.position;
                (call.steps(&program[..position]))
                    .and_then(|()| call.repeat(&program[position], Some(watch)))
                    .and_then(|()| call.steps(&program[position + 1..]))
            }
        };
        self.interrupter.withdraw();
        done.and(queue.submit())
    }

    /// Where the plan keeps the memory of an input or an output.
    pub fn place_of(&mut self, buffer: Buffer) -> &mut Span {
        match buffer {
            Buffer::Input(index) => &mut self.inputs[index],
            Buffer::Output(index) => &mut self.outputs[index],
            other => unreachable!("{other} is the same in every call"),
        }
    }

    fn span(&self, operand: &Operand, bytes: u64) -> Span {
        let whole = match operand.buffer {
            Buffer::Input(index) => self.inputs[index],
            Buffer::Output(index) => self.outputs[index],
            Buffer::Weight(index) => self.weights[index],
            Buffer::State(index) => self.state[index],
            Buffer::Workspace => self.workspace,
        };
        Span { offset: fixed(&operand.offset), bytes, ..whole }
    }
}

pub(crate) fn fixed(size: &Size) -> u64 {
    size.as_fixed().expect("a plan's sizes are fixed")
}

struct Call<'a> {
    plan: &'a Plan,
    queue: &'a mut dyn Queue,
    values: Values<'a>,
    /// The arguments of the latest launch, whose memory the next one uses again.
    spans: Vec<Span>,
    parameters: Vec<i32>,
}

impl Call<'_> {
    fn steps(&mut self, steps: &[Step]) -> Result<(), Error> {
        steps.iter().try_for_each(|step| self.step(step))
    }

    fn step(&mut self, step: &Step) -> Result<(), Error> {
        let plan = self.plan;
        plan.interrupter.check()?;
        match step {
            Step::Launch { kernel, grid, operands } => self.launch(*kernel, grid, operands),
            Step::Copy { from, to, bytes } => {
                let [source, target] = [from, to].map(|place| plan.span(place, fixed(bytes)));
                // An input that the caller has given up is already there.
                if source.is_borrowed && source == target {
                    return Ok(());
                }
                self.queue.copy(source, target).map_err(|error| {
                    error.context(format!("copying {} to {}", from.buffer, to.buffer))
                })
            }
            Step::Read { from, element, register } => {
                let value = self.read(from, *element)?;
                self.values.registers.insert(*register, value);
                Ok(())
            }
            Step::While { .. } => self.repeat(step, None),
            Step::If { condition, then, otherwise } => {
                let branch = if self.holds(condition)? { then } else { otherwise };
                self.steps(branch)
            }
        }
    }

    fn launch(&mut self, index: usize, grid: &[Size; 3], places: &[Operand]) -> Result<(), Error> {
        let kernel = &self.plan.manifest.kernels[index];
        let mut grid = grid.each_ref().map(|size| fixed(size) as u32);
        if let Some(processors) = self.queue.processors().filter(|_| kernel.persistent) {
            let cluster = kernel.cluster.map_or(1, u32::from);
            grid[0] = grid[0].min((processors / cluster).max(1) * cluster);
        }
        let bound = places.iter().zip(&kernel.bindings);
        self.spans.clear();
        self.spans
            .extend(bound.map(|(operand, binding)| self.plan.span(operand, fixed(&binding.bytes))));
        self.parameters.clear();
        for size in &kernel.parameters {
            let value = self.value(size)?;
            self.parameters.push(i32::try_from(value).map_err(|_| {
                let message =
                    format!("{size} is {value}, which kernel {} cannot take", kernel.name);
                Error::new(ErrorKind::Unavailable, message)
            })?);
        }
        self.queue.launch(index, grid, &self.spans, &self.parameters)
    }

    fn value(&self, size: &Size) -> Result<i128, Error> {
        let no_value = || Error::new(ErrorKind::Bundle, format!("{size} has no value"));
        self.values.of(size).ok_or_else(no_value)
    }

    fn holds(&mut self, condition: &Condition) -> Result<bool, Error> {
        Ok(match condition {
            Condition::Flag(flag) => self.read(flag, ElementType::I1)? != 0,
            Condition::NotNegative(size) => self.value(size)? >= 0,
        })
    }

    /// A signed integer in device memory.
    fn read(&mut self, from: &Operand, element: ElementType) -> Result<i64, Error> {
        let (mut bytes, length) = ([0; 8], element.bytes());
        (self.queue.read(self.plan.span(from, length as u64), &mut bytes[8 - length..]))
            .map_err(|error| error.context("reading a condition"))?;
        Ok(i64::from_le_bytes(bytes) >> (64 - 8 * length))
    }
}
