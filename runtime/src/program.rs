//! A loaded program: its device memory, and calls of it.

use std::fmt;
use std::time::Duration;

use crate::bundle::validate;
use crate::constants::Overrides;
use crate::device::{Queue, Span};
use crate::execute::{Interrupter, Plan, fixed};
use crate::manifest::{Buffer, TensorType};
use crate::tensor::reserve;
use crate::{Bundle, Element, Error, ErrorKind, Manifest, Profile, Tensor};

/// A bundle loaded on a device, by [`Device::load`](crate::Device::load).
///
/// It owns its device memory, so it serves one call at a time. Load a bundle once for each thread
/// that calls it.
pub struct Program {
    queue: Box<dyn Queue>,
    manifest: Manifest,
    overrides: Overrides,
    plan: Plan,
    /// Whether the plan is whole. It is not before the first call with dynamic shapes.
    is_planned: bool,
}

/// A buffer that is not allocated.
const NOTHING: Span = Span { buffer: 0, offset: 0, bytes: 0 };

impl Program {
    pub(crate) fn new(bundle: &Bundle, mut queue: Box<dyn Queue>) -> Result<Self, Error> {
        let manifest = bundle.manifest().clone();
        let mut filled = |name: Buffer, data: &[u8]| {
            let span = allocate(&mut *queue, name, data.len() as u64)?;
            queue.write(span, data).map(|()| span)
        };
        let (mut weights, mut state) = (Vec::new(), Vec::new());
        for (index, weight) in bundle.weights().iter().enumerate() {
            weights.push(filled(Buffer::Weight(index), weight.bytes())?);
        }
        for (index, variable) in manifest.state.iter().enumerate() {
            state.push(match variable.initial {
                Some(weight) => filled(Buffer::State(index), bundle.weights()[weight].bytes())?,
                None => filled(Buffer::State(index), &zeros(fixed(&variable.bytes))?)?,
            });
        }
        // A failure to send the weights belongs to the load, and not to the first call.
        queue.finish()?;
        let plan = Plan {
            manifest: manifest.clone(),
            shapes: Vec::new(),
            inputs: vec![NOTHING; manifest.inputs.len()],
            outputs: vec![NOTHING; manifest.outputs.len()],
            weights,
            state,
            workspace: NOTHING,
            interrupter: Interrupter::default(),
        };
        let overrides = Overrides::default();
        let mut program = Self { queue, manifest, overrides, plan, is_planned: false };
        program.plan_if_static()?;
        Ok(program)
    }

    /// The manifest of the loaded bundle.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// A handle with which another thread can stop an endless loop.
    pub fn interrupter(&self) -> Interrupter {
        self.plan.interrupter.clone()
    }

    /// Sets a specialization constant for all later calls, in every kernel that has it. `key` is its
    /// name, or its id in decimal.
    ///
    /// A wrong key, type or value is [`ErrorKind::Constant`], and changes nothing. A constant that
    /// stands for a dynamic size must equal it, or the call fails in that way.
    pub fn set_constant<T: Element>(&mut self, key: &str, value: T) -> Result<(), Error> {
        let before = self.overrides.clone();
        self.overrides.set(&self.manifest, key, &Tensor::from_slice(&[], &[value])?)?;
        self.is_planned = false;
        self.plan_if_static().inspect_err(|_| self.overrides = before)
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

    fn plan_if_static(&mut self) -> Result<(), Error> {
        let shapes: Option<_> = self.manifest.inputs.iter().map(TensorType::dimensions).collect();
        shapes.map_or(Ok(()), |shapes| self.plan_for(shapes))
    }

    /// Works out the sizes and constants for these input shapes, and grows the buffers that are too small.
    fn plan_for(&mut self, shapes: Vec<Vec<u64>>) -> Result<(), Error> {
        let (plan, queue) = (&mut self.plan, &mut *self.queue);
        self.is_planned = false;
        plan.manifest = self.manifest.for_shapes(&shapes)?;
        let constants = self.overrides.apply(&mut plan.manifest, &shapes)?;
        let weight_bytes: Vec<u64> = plan.weights.iter().map(|span| span.bytes).collect();
        validate::memory(&plan.manifest, &weight_bytes)?;
        for (index, (kernel, values)) in plan.manifest.kernels.iter().zip(&constants).enumerate() {
            queue.specialize(index, kernel, values)?;
        }
        let mut grow = |name: Buffer, span: &mut Span, bytes: u64| {
            if span.buffer == NOTHING.buffer || span.bytes < bytes {
                let old = std::mem::replace(span, NOTHING);
                if old.buffer != NOTHING.buffer {
                    queue.free(old.buffer)?;
                }
                *span = allocate(queue, name, bytes)?;
            }
            Ok::<(), Error>(())
        };
        for (index, (span, ty)) in plan.inputs.iter_mut().zip(&plan.manifest.inputs).enumerate() {
            grow(Buffer::Input(index), span, bytes(ty))?;
        }
        for (index, (span, ty)) in plan.outputs.iter_mut().zip(&plan.manifest.outputs).enumerate() {
            grow(Buffer::Output(index), span, bytes(ty))?;
        }
        grow(Buffer::Workspace, &mut plan.workspace, fixed(&plan.manifest.workspace_bytes))?;
        (plan.shapes, self.is_planned) = (shapes, true);
        Ok(())
    }

    fn upload(&mut self, inputs: &[Tensor]) -> Result<(), Error> {
        let types: Vec<TensorType> = inputs.iter().map(Tensor::ty).collect();
        if !self.is_planned || types != self.plan.manifest.inputs {
            self.manifest.check_inputs(&types)?;
            self.plan_for(inputs.iter().map(|input| input.shape().to_vec()).collect())?;
        }
        self.plan.inputs.iter().zip(inputs).try_for_each(|(&span, input)| {
            self.queue.write(Span { bytes: input.bytes().len() as u64, ..span }, input.bytes())
        })
    }

    fn download(&mut self) -> Result<Vec<Tensor>, Error> {
        let types = &self.plan.manifest.outputs;
        let mut outputs = Vec::with_capacity(types.len());
        for (index, (&span, ty)) in self.plan.outputs.iter().zip(types).enumerate() {
            let data = zeros(bytes(ty)).map_err(|error| error.context(Buffer::Output(index)))?;
            outputs.push((Span { bytes: bytes(ty), ..span }, data));
        }
        self.queue.read_outputs(&mut outputs)?;
        let tensor = |(index, ((_, data), ty)): (usize, (_, &TensorType))| {
            Tensor::new(ty.element, ty.shape.iter().map(fixed).collect(), data).map_err(|error| {
                Error::new(ErrorKind::Fault, error.to_string()).context(Buffer::Output(index))
            })
        };
        outputs.into_iter().zip(types).enumerate().map(tensor).collect()
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Program(@{})", self.manifest.entry)
    }
}

fn zeros(bytes: u64) -> Result<Vec<u8>, Error> {
    let mut data = reserve(bytes)?;
    data.resize(bytes as usize, 0);
    Ok(data)
}

fn bytes(ty: &TensorType) -> u64 {
    ty.bytes().expect("a plan's sizes are fixed, and do not overflow")
}

fn allocate(queue: &mut dyn Queue, name: Buffer, bytes: u64) -> Result<Span, Error> {
    let buffer = queue.alloc(bytes).map_err(|error| error.context(name))?;
    Ok(Span { buffer, offset: 0, bytes })
}
