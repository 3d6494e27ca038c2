//! Calls on a caller's memory, and on a caller's stream.

use std::ffi::c_void;

use super::view::View;
use super::{Program, bytes, zeros};
use crate::device::{Direction, Lease, Queue, Span, Streams};
use crate::execute::Plan;
use crate::execute::Watcher;
use crate::layout::Layout;
use crate::manifest::{Buffer, Step, TensorType};
use crate::tensor::check_range;
use crate::{ElementType, Error, ErrorKind, Manifest};

/// The widest access of a kernel, and what a tensor map needs.
const KERNEL_ALIGNMENT: u64 = 16;

/// A tensor in the memory of a CUDA or HIP GPU, for [`Program::run_on_stream`].
///
/// ```
/// # use tosac_runtime::{DeviceTensor, ElementType};
/// # let address = std::ptr::null_mut();
/// let rows = DeviceTensor::new(address, ElementType::F32, &[2, 3]);
/// let columns = DeviceTensor::new(address, ElementType::F32, &[3, 2]).with_strides(&[1, 3]);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct DeviceTensor<'a> {
    address: *mut c_void,
    element: ElementType,
    shape: &'a [u64],
    strides: Option<&'a [i64]>,
}

impl<'a> DeviceTensor<'a> {
    /// A dense, row-major tensor whose first element is at the device address `address`, with any
    /// alignment. An `i1` is a byte, and true unless it is 0.
    pub fn new(address: *mut c_void, element: ElementType, shape: &'a [u64]) -> Self {
        Self { address, element, shape, strides: None }
    }

    /// Gives each dimension a stride, in elements. It may be zero or negative.
    #[must_use]
    pub fn with_strides(self, strides: &'a [i64]) -> Self {
        Self { strides: Some(strides), ..self }
    }
}

impl Program {
    /// Queues a call on `stream`, a `CUstream` or `hipStream_t`, which reads `inputs` and fills
    /// `outputs`. [`Manifest::output_types`] says what those must be.
    ///
    /// A dense tensor at a multiple of 16 bytes is used in place, and any other is copied on the GPU.
    /// The host waits only for the conditions of loops and branches, for the outcome of assertions
    /// about values, and to grow a buffer. Each call may use another stream, and starts when the one
    /// before it has ended. An output may overlap an input. To give an argument up, pass it as an
    /// output too: if the program only updates it, as by a scatter, it is then not copied.
    ///
    /// # Safety
    ///
    /// `stream` is null, the per-thread stream or a live stream of this program's GPU. Every element
    /// is in that GPU's memory and stays there until the stream has passed the call. Meanwhile nothing
    /// else writes an input or uses an output.
    pub unsafe fn run_on_stream(
        &mut self,
        inputs: &[DeviceTensor],
        outputs: &[DeviceTensor],
        stream: *mut c_void,
    ) -> Result<(), Error> {
        let views = |tensors: &[DeviceTensor], name: fn(usize) -> Buffer| {
            let view = |(index, tensor): (usize, &DeviceTensor)| {
                let start = (tensor.address.expose_provenance() as u64, 0);
                View::new(name(index), true, start, tensor.element, tensor.shape, tensor.strides)
            };
            tensors.iter().enumerate().map(view).collect::<Result<Vec<_>, _>>()
        };
        let (inputs, outputs) = (views(inputs, Buffer::Input)?, views(outputs, Buffer::Output)?);
        // SAFETY: the caller vouches for the same.
        unsafe { self.call_into(&inputs, &outputs, stream.expose_provenance(), None) }
    }

    /// # Safety
    ///
    /// As for [`run_on_stream`](Self::run_on_stream), but a view may be of host memory.
    pub(crate) unsafe fn call_into(
        &mut self,
        inputs: &[View],
        outputs: &[View],
        stream: usize,
        watcher: Option<Watcher>,
    ) -> Result<(), Error> {
        // SAFETY: the caller vouches for the views.
        let call = |program: &mut Self, is_capturing| unsafe {
            let planned = &program.plan.manifest.inputs;
            if !(program.is_planned && inputs.iter().map(|view| &view.ty).eq(planned)) {
                program.plan_for_types(&types(inputs))?;
            }
            check_outputs(&program.plan.manifest, outputs)?;
            program.call_planned(inputs, outputs, is_capturing, watcher)
        };
        if inputs.iter().chain(outputs).any(|view| view.is_on_gpu) {
            // SAFETY: the caller vouches for the stream.
            unsafe { self.on_stream(stream, call) }
        } else {
            call(self, false)
        }
    }

    /// Like [`call_into`](Self::call_into), with the results in new memory on the GPU. Their types
    /// are [`planned_outputs`](Self::planned_outputs).
    ///
    /// # Safety
    ///
    /// The same.
    pub(crate) unsafe fn call_allocating(
        &mut self,
        inputs: &[View],
        stream: usize,
    ) -> Result<Vec<Box<dyn Lease>>, Error> {
        let call = |program: &mut Self, is_capturing| {
            if is_capturing {
                return Err(cannot_capture("it would allocate its results"));
            }
            program.plan_for_types(&types(inputs))?;
            let results = program.plan.manifest.outputs.clone();
            let sizes: Vec<u64> = results.iter().map(bytes).collect();
            let leases = streams(&mut *program.queue).lease(&sizes)?;
            let view = |(index, ty): (usize, &TensorType)| {
                let (start, shape) =
                    ((leases[index].address(), 0), ty.dimensions().unwrap_or_default());
                View::new(Buffer::Output(index), true, start, ty.element, &shape, None)
            };
            let outputs: Result<Vec<_>, _> = results.iter().enumerate().map(view).collect();
            // SAFETY: the caller vouches for the inputs and the stream, and the outputs are ours.
            unsafe {
                program.call_planned(inputs, &outputs?, false, None)?;
                leases.iter().try_for_each(|lease| lease.filled_on(stream))?;
            }
            Ok(leases)
        };
        // SAFETY: the caller vouches for the stream.
        unsafe { self.on_stream(stream, call) }
    }

    pub(crate) fn planned_outputs(&self) -> &[TensorType] {
        &self.plan.manifest.outputs
    }

    /// Sends what `work` queues to `stream`, and tells it whether that is being captured.
    ///
    /// # Safety
    ///
    /// `stream` is one of this GPU's.
    unsafe fn on_stream<T>(
        &mut self,
        stream: usize,
        work: impl FnOnce(&mut Self, bool) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let Some(queue) = self.queue.streams() else {
            let message = format!("{} has no streams, and takes only host tensors", self.device);
            return Err(Error::new(ErrorKind::Unavailable, message));
        };
        // SAFETY: the caller vouches for it, and it is left below.
        let is_capturing = unsafe { queue.enter(stream) }?;
        let done = work(self, is_capturing);
        let left = streams(&mut *self.queue).leave();
        done.and_then(|value| left.map(|()| value))
    }

    /// # Safety
    ///
    /// The views' memory is there, and they have the plan's types.
    unsafe fn call_planned(
        &mut self,
        inputs: &[View],
        outputs: &[View],
        is_capturing: bool,
        watcher: Option<Watcher>,
    ) -> Result<(), Error> {
        if is_capturing && watcher.is_some() {
            return Err(cannot_capture("the host must read each round's outputs"));
        }
        if is_capturing {
            check_capture(&self.manifest, inputs, outputs)?;
        }
        // All that may be refused comes before any work that a caller could see.
        let (mut staged_inputs, mut staged_outputs) = (Vec::new(), Vec::new());
        for (index, view) in inputs.iter().enumerate() {
            let name = Buffer::Input(index);
            // Kernels read any byte but 0 as true, but a copy would pass it on as it is.
            let is_raw = view.ty.element == ElementType::I1 && is_copied(&self.manifest, name);
            staged_inputs.extend(self.bind(name, view, is_raw)?.map(|own| (name, view, own)));
        }
        for (index, view) in outputs.iter().enumerate() {
            // A watched output may be written before its time.
            let Plan { manifest, sharing, .. } = &mut self.plan;
            let mut may_share = |input| {
                watcher.is_none()
                    && *sharing
                        .entry((input, index))
                        .or_insert_with(|| manifest.may_share(input, index))
            };
            let is_in_the_way = |(number, input): (usize, &View)| {
                input.is_near(view) && !(input.starts_with(view) && may_share(number))
            };
            let is_read = inputs.iter().enumerate().any(is_in_the_way);
            let own = self.bind(Buffer::Output(index), view, is_read)?;
            staged_outputs.extend(own.map(|own| (view, own)));
        }
        let (mut host_views, mut host_data) = (Vec::new(), Vec::new());
        for &(view, own) in staged_outputs.iter().filter(|(view, _)| !view.is_on_gpu) {
            host_views.push(view);
            host_data.push((own, zeros(own.bytes)?));
        }

        for (name, view, own) in staged_inputs {
            let filled = if view.is_on_gpu {
                copy_on_gpu(&mut *self.queue, own, view, Direction::Gather)
            } else {
                // SAFETY: the caller vouches for the memory.
                let data = unsafe { view.gather() }.map_err(|error| error.context(name))?;
                check_range(name, view.ty.element, &data)?;
                self.queue.write(own, &data)
            };
            filled.map_err(|error| error.context(name))?;
        }
        self.call(watcher)?;
        for &(view, own) in staged_outputs.iter().filter(|(view, _)| view.is_on_gpu) {
            copy_on_gpu(&mut *self.queue, own, view, Direction::Scatter)?;
        }
        if !host_data.is_empty() || !inputs.iter().chain(outputs).any(|view| view.is_on_gpu) {
            self.read_results(&mut host_data)?;
        } else if !is_capturing {
            self.check_assertions()?;
        }
        for (view, (_, data)) in host_views.into_iter().zip(host_data) {
            // SAFETY: the caller vouches for the memory, and the inputs have been read.
            unsafe { view.scatter(&data) };
        }
        Ok(())
    }

    /// Points the plan's buffer at the view. If that cannot be, it points it at the program's own
    /// memory, and returns that.
    fn bind(&mut self, name: Buffer, view: &View, must_stage: bool) -> Result<Option<Span>, Error> {
        if view.is_on_gpu {
            let Some(layout) = &view.layout else {
                // It has no elements, so any address will do.
                *self.plan.place_of(name) = self.plan.workspace;
                return Ok(None);
            };
            if layout.is_dense() && layout.start.is_multiple_of(KERNEL_ALIGNMENT) && !must_stage {
                *self.plan.place_of(name) = borrowed(layout);
                return Ok(None);
            }
            if needs_kernel(view, layout) {
                let loaded = streams(&mut *self.queue).load_strided_copy();
                loaded.map_err(|error| error.context(name))?;
            }
        }
        self.use_own(name).map(Some)
    }
}

fn streams(queue: &mut dyn Queue) -> &mut dyn Streams {
    queue.streams().expect("a call with a tensor on the GPU has entered a stream")
}

fn types(views: &[View]) -> Vec<TensorType> {
    views.iter().map(|view| view.ty.clone()).collect()
}

fn borrowed(dense: &Layout) -> Span {
    Span { buffer: dense.start, offset: 0, bytes: dense.run_bytes, is_borrowed: true }
}

fn needs_kernel(view: &View, layout: &Layout) -> bool {
    !layout.is_dense() || view.ty.element == ElementType::I1
}

fn copy_on_gpu(queue: &mut dyn Queue, own: Span, view: &View, way: Direction) -> Result<(), Error> {
    let Some(layout) = &view.layout else { return Ok(()) };
    if needs_kernel(view, layout) {
        let is_bool = view.ty.element == ElementType::I1;
        return streams(queue).copy_strided(own, layout, way, is_bool);
    }
    match way {
        Direction::Gather => queue.copy(borrowed(layout), own),
        Direction::Scatter => queue.copy(own, borrowed(layout)),
    }
}

/// `planned` has the sizes of this call.
fn check_outputs(planned: &Manifest, outputs: &[View]) -> Result<(), Error> {
    let refuse = |message| Err(Error::new(ErrorKind::Tensor, message));
    let (entry, wanted) = (&planned.entry, &planned.outputs);
    if wanted.len() != outputs.len() {
        let types = wanted.iter().map(TensorType::to_string).collect::<Vec<_>>().join(", ");
        let (count, given) = (wanted.len(), outputs.len());
        let plural = if count == 1 { "" } else { "s" };
        return refuse(format!("@{entry} gives {count} output{plural} ({types}), not {given}"));
    }
    for (index, (view, wanted)) in outputs.iter().zip(wanted).enumerate() {
        if view.ty != *wanted {
            let found = &view.ty;
            return refuse(format!("output {index} is {found}, but @{entry} gives {wanted} there"));
        }
        let Some(layout) = &view.layout else { continue };
        if layout.overlaps_itself()? {
            return refuse(format!("output {index} has strides that make its elements overlap"));
        }
        for (earlier, other) in outputs[..index].iter().enumerate() {
            if let Some(other) = other.layout.as_ref().filter(|_| other.is_on_gpu == view.is_on_gpu)
                && layout.overlaps(other)?
            {
                return refuse(format!("output {index} overlaps output {earlier}"));
            }
        }
    }
    Ok(())
}

/// A capture records work and runs none, so the host can neither wait nor pass it data.
fn check_capture(manifest: &Manifest, inputs: &[View], outputs: &[View]) -> Result<(), Error> {
    for (views, name) in [(inputs, Buffer::Input as fn(usize) -> Buffer), (outputs, Buffer::Output)]
    {
        if let Some(index) = views.iter().position(|view| !view.is_on_gpu) {
            return Err(cannot_capture(&format!("{} is on the host", name(index))));
        }
    }
    if Step::all(&manifest.program).any(Step::waits) {
        return Err(cannot_capture("the host must read a condition from the GPU"));
    }
    Ok(())
}

pub(crate) fn cannot_capture(why: &str) -> Error {
    Error::new(ErrorKind::Unavailable, format!("the stream cannot capture this call, since {why}"))
}

fn is_copied(manifest: &Manifest, buffer: Buffer) -> bool {
    Step::all(&manifest.program)
        .any(|step| matches!(step, Step::Copy { from, .. } if from.buffer == buffer))
}
