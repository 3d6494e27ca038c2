//! A loaded program: its device memory, and calls of it.

mod assertions;
#[allow(unsafe_code)]
mod borrowed;
mod entries;
mod memory;
mod shared;
#[allow(unsafe_code)]
mod view;

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

pub use borrowed::DeviceTensor;
pub(crate) use borrowed::cannot_capture;
use entries::Parked;
use memory::Memory;
pub(crate) use view::View;

use crate::bundle::validate;
use crate::constants::Overrides;
use crate::device::{Lease, Queue, Span};
use crate::dlpack::DLDevice;
use crate::execute::{Interrupter, Plan, Watcher, first_round_ahead, fixed};
use crate::manifest::{Buffer, TensorType};
use crate::tensor::{check_range, reserve};
use crate::{Bundle, Device, Element, Error, ErrorKind, Manifest, Profile, Tensor};

/// A bundle loaded on a device, by [`Device::load`](crate::Device::load).
///
/// It owns its device memory, so it serves one call at a time. Load a bundle once for each thread
/// that calls it.
pub struct Program {
    queue: Box<dyn Queue>,
    device: Device,
    manifest: Manifest,
    overrides: Overrides,
    plan: Plan,
    /// Whether the plan is whole. It is not before the first call with dynamic shapes.
    is_planned: bool,
    /// For the tensors that cannot be used where the caller has them.
    own_inputs: Vec<Span>,
    own_outputs: Vec<Span>,
    /// The other entries that have been selected.
    parked: Vec<Parked>,
    /// The weights' memory, if other programs may have it too.
    _shared: Vec<Arc<dyn Lease>>,
}

/// A buffer that is not allocated.
const NOTHING: Span = Span { buffer: 0, offset: 0, bytes: 0, is_borrowed: false };

impl Program {
    pub(crate) fn new(
        device: Device,
        bundle: &Bundle,
        mut queue: Box<dyn Queue>,
        is_repeated: bool,
    ) -> Result<Self, Error> {
        let manifest = bundle.manifest().clone();
        let streams = queue.streams().filter(|_| is_repeated);
        let shares_on = streams.is_some().then(|| device.place());
        // HIP's graphs may look up the allocation behind a kernel's argument.
        if let Some(streams) = streams.filter(|_| device.place().device_type == DLDevice::CUDA) {
            streams.expect_same_addresses();
        }
        let Memory { weights, state, shared } =
            bundle.reading(|| memory::fill(&mut *queue, bundle, shares_on))?;
        let plan = Plan {
            manifest: manifest.clone(),
            shapes: Vec::new(),
            sharing: Default::default(),
            inputs: vec![NOTHING; manifest.inputs.len()],
            outputs: vec![NOTHING; manifest.outputs.len()],
            weights,
            state,
            workspace: NOTHING,
            interrupter: Interrupter::new(),
            first_round_ahead: first_round_ahead(&*queue),
        };
        queue.watch(&plan.interrupter);
        let mut program = Self {
            queue,
            device,
            manifest,
            overrides: Overrides::default(),
            is_planned: false,
            own_inputs: plan.inputs.clone(),
            own_outputs: plan.outputs.clone(),
            parked: Vec::new(),
            _shared: shared,
            plan,
        };
        program.plan_if_static()?;
        Ok(program)
    }

    /// The manifest of the loaded bundle, which describes the [selected](Self::select) entry.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The device that it was loaded on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// How many CUDA or HIP graphs its calls have launched so far. Other devices have none.
    pub fn graph_launches(&self) -> u64 {
        self.queue.graph_launches()
    }

    /// A handle with which another thread can stop a call.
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
        self.parked.iter_mut().for_each(|other| other.is_planned = false);
        self.plan_if_static().inspect_err(|_| self.overrides = before)
    }

    /// Calls the program with `inputs` in argument order, and returns its results.
    pub fn run(&mut self, inputs: &[Tensor]) -> Result<Vec<Tensor>, Error> {
        self.upload(inputs)?;
        self.call(None)?;
        self.download()
    }

    /// Like [`run`](Self::run), and shows `on_round` some outputs after each round of the last loop.
    ///
    /// `watch` has their numbers. Each must be a value that the loop carries, or one that a single
    /// kernel makes of such values. `on_round` gets the number of rounds that are done, and what those
    /// outputs would be if the loop ended there. Assertions are checked only at the end.
    ///
    /// If it returns `Break`, the loop ends, and the rest of the program runs as usual. A GPU may have
    /// one more round queued by then, which counts in the results and is not shown.
    ///
    /// ```no_run
    /// # use std::ops::ControlFlow;
    /// # fn generate(program: &mut tosac_runtime::Program, prompt: &[tosac_runtime::Tensor])
    /// # -> Result<(), tosac_runtime::Error> {
    /// let results = program.run_streaming(prompt, &[0], |rounds, watched| {
    ///     println!("{:?}", watched[0].to_vec::<i64>());
    ///     if rounds < 100 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    /// })?;
    /// # Ok(()) }
    /// ```
    pub fn run_streaming(
        &mut self,
        inputs: &[Tensor],
        watch: &[usize],
        mut on_round: impl FnMut(u64, &[Tensor]) -> ControlFlow<()>,
    ) -> Result<Vec<Tensor>, Error> {
        self.upload(inputs)?;
        self.call(Some(Watcher { outputs: watch, on_round: &mut on_round }))?;
        self.download()
    }

    /// Like [`run`](Self::run), and counts the memory traffic. Only the `sim` device can.
    pub fn profile(&mut self, inputs: &[Tensor]) -> Result<(Vec<Tensor>, Profile), Error> {
        self.upload(inputs)?;
        let profile = self.queue.profile(&|queue| self.plan.call(queue, None))?;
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
        self.warm_up(inputs, warmup)?;
        let times = self.queue.time(runs, &|queue| self.plan.call(queue, None))?;
        self.check_assertions().map(|()| times)
    }

    /// Like [`bench`](Self::bench), but each timed call finds none of its data in the GPU's L2 cache.
    ///
    /// Before each, and outside its time, the GPU copies twice the cache's size, or 256 MiB if it does
    /// not tell that size. On a simulated device it is the same as `bench`.
    pub fn bench_cold(
        &mut self,
        inputs: &[Tensor],
        warmup: usize,
        runs: usize,
    ) -> Result<Vec<Duration>, Error> {
        if self.device.is_simulated() {
            return self.bench(inputs, warmup, runs);
        }
        self.warm_up(inputs, warmup)?;
        let bytes = self.device.cache_bytes().map_or(256 << 20, |cache| 2 * cache);
        let (plan, queue) = (&self.plan, &mut *self.queue);
        let buffer = queue.alloc(2 * bytes).map_err(|error| error.context("flushing the cache"))?;
        let [from, to] = [0, bytes].map(|offset| Span { buffer, offset, bytes, ..NOTHING });
        let mut times = Vec::new();
        let timed = (0..runs).try_for_each(|_| {
            queue.copy(from, to).and_then(|()| queue.submit())?;
            queue.time(1, &|queue| plan.call(queue, None)).map(|time| times.extend(time))
        });
        timed.and(queue.free(buffer))?;
        self.check_assertions().map(|()| times)
    }

    fn warm_up(&mut self, inputs: &[Tensor], calls: usize) -> Result<(), Error> {
        self.upload(inputs)?;
        (0..calls).try_for_each(|_| self.call(None))
    }

    pub(crate) fn wait(&mut self) -> Result<(), Error> {
        self.queue.finish()
    }

    fn plan_if_static(&mut self) -> Result<(), Error> {
        let shapes: Option<_> = self.manifest.inputs.iter().map(TensorType::dimensions).collect();
        let Some(shapes) = shapes else { return Ok(()) };
        self.plan_for(shapes)?;
        // A device with streams may be given every tensor in place.
        if self.queue.streams().is_some() { Ok(()) } else { self.use_all_own() }
    }

    /// Works out the sizes and constants for these input shapes, and grows the workspace for them.
    fn plan_for(&mut self, shapes: Vec<Vec<u64>>) -> Result<(), Error> {
        let (plan, queue) = (&mut self.plan, &mut *self.queue);
        self.is_planned = false;
        plan.manifest = self.manifest.for_shapes(&shapes)?;
        plan.sharing.clear();
        let constants = self.overrides.apply(&mut plan.manifest, &shapes)?;
        let weight_bytes: Vec<u64> = plan.weights.iter().map(|span| span.bytes).collect();
        validate::memory(&plan.manifest, &weight_bytes)?;
        let launched = plan.manifest.launched_kernels();
        for index in (0..launched.len()).filter(|&index| launched[index]) {
            queue.specialize(index, &plan.manifest.kernels[index], &constants[index])?;
        }
        let workspace_bytes = fixed(&plan.manifest.workspace_bytes);
        grow(queue, Buffer::Workspace, &mut plan.workspace, workspace_bytes)?;
        (plan.shapes, self.is_planned) = (shapes, true);
        Ok(())
    }

    fn plan_for_types(&mut self, inputs: &[TensorType]) -> Result<(), Error> {
        if self.is_planned && inputs == self.plan.manifest.inputs {
            return Ok(());
        }
        self.manifest.output_types(inputs)?;
        self.plan_for(inputs.iter().filter_map(TensorType::dimensions).collect())
    }

    /// Points an input or output of the plan at the program's own buffer, which grows if it is too
    /// small. Gives the part that the tensor takes.
    fn use_own(&mut self, name: Buffer) -> Result<Span, Error> {
        let (own, ty) = match name {
            Buffer::Input(index) => {
                (&mut self.own_inputs[index], &self.plan.manifest.inputs[index])
            }
            Buffer::Output(index) => {
                (&mut self.own_outputs[index], &self.plan.manifest.outputs[index])
            }
            other => unreachable!("{other} is the same in every call"),
        };
        let bytes = bytes(ty);
        grow(&mut *self.queue, name, own, bytes)?;
        *self.plan.place_of(name) = *own;
        Ok(Span { bytes, ..*own })
    }

    fn use_all_own(&mut self) -> Result<(), Error> {
        let inputs = (0..self.own_inputs.len()).map(Buffer::Input);
        let outputs = (0..self.own_outputs.len()).map(Buffer::Output);
        inputs.chain(outputs).try_for_each(|name| self.use_own(name).map(drop))
    }

    fn upload(&mut self, inputs: &[Tensor]) -> Result<(), Error> {
        self.plan_for_types(&inputs.iter().map(Tensor::ty).collect::<Vec<_>>())?;
        for (index, input) in inputs.iter().enumerate() {
            check_range(Buffer::Input(index), input.element(), input.bytes())?;
        }
        self.use_all_own()?;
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
        self.read_results(&mut outputs)?;
        let types = &self.plan.manifest.outputs;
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

pub(crate) fn zeros(bytes: u64) -> Result<Vec<u8>, Error> {
    let mut data = reserve(bytes)?;
    data.resize(bytes as usize, 0);
    Ok(data)
}

pub(crate) fn bytes(ty: &TensorType) -> u64 {
    ty.bytes().expect("a plan's sizes are fixed, and do not overflow")
}

fn grow(queue: &mut dyn Queue, name: Buffer, span: &mut Span, bytes: u64) -> Result<(), Error> {
    if span.buffer == NOTHING.buffer || span.bytes < bytes {
        let old = std::mem::replace(span, NOTHING);
        if old.buffer != NOTHING.buffer {
            queue.free(old.buffer)?;
        }
        *span = allocate(queue, name, bytes)?;
    }
    Ok(())
}

fn allocate(queue: &mut dyn Queue, name: Buffer, bytes: u64) -> Result<Span, Error> {
    let buffer = queue.alloc(bytes).map_err(|error| error.context(name))?;
    Ok(Span { buffer, bytes, ..NOTHING })
}
