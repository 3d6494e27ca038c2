//! Calls with DLPack's tensors, for the C and Python interfaces.
//!
//! Each tensor is on the host or on the program's GPU. A `stream` is a `CUstream` or `hipStream_t` as
//! a number: 0 and 1 are the legacy default stream, and 2 is the per-thread one.

mod gpu_tensor;
pub mod repeated;
mod types;

use std::slice;

pub use gpu_tensor::GpuTensor;
pub use types::{DLDataType, DLDevice, DLTensor};

pub use crate::execute::Watcher;
use crate::manifest::{Buffer, TensorType};
use crate::program::View;
use crate::{Device, ElementType, Error, ErrorKind, Manifest, Program};

/// NumPy's limit. It keeps a wild `ndim` from being used as a length.
const MAX_RANK: i32 = 64;

/// Where the device's own tensors are. That is the host for all but CUDA and HIP.
pub fn place(device: &Device) -> DLDevice {
    device.place()
}

/// Checks the inputs' count, types and shapes, and gives the types of the results.
///
/// # Safety
///
/// Each `shape` is null, or has `ndim` numbers.
pub unsafe fn output_types(
    manifest: &Manifest,
    inputs: &[DLTensor],
) -> Result<Vec<TensorType>, Error> {
    let ty = |(index, tensor)| {
        // SAFETY: the caller vouches for it.
        let found = unsafe { type_of(Buffer::Input(index), tensor, manifest.inputs.get(index)) };
        found.map(|(element, shape)| TensorType::fixed(element, &shape))
    };
    manifest.output_types(&inputs.iter().enumerate().map(ty).collect::<Result<Vec<_>, _>>()?)
}

/// Calls the program, and puts its results into `outputs`. With only host tensors, it ignores
/// `stream` and waits for the results.
///
/// # Safety
///
/// As for [`Program::run_on_stream`]. Each `shape` and `strides` is null, or has `ndim` numbers.
pub unsafe fn call(
    program: &mut Program,
    inputs: &[DLTensor],
    outputs: &[DLTensor],
    stream: usize,
) -> Result<(), Error> {
    // SAFETY: the caller vouches for the same.
    unsafe { call_streaming(program, inputs, outputs, stream, None) }
}

/// Like [`call`], and with a watcher like [`Program::run_streaming`].
///
/// # Safety
///
/// As for [`call`].
pub unsafe fn call_streaming(
    program: &mut Program,
    inputs: &[DLTensor],
    outputs: &[DLTensor],
    stream: usize,
    watcher: Option<Watcher>,
) -> Result<(), Error> {
    let (device, manifest) = (program.device(), program.manifest());
    // SAFETY: the caller vouches for all of it.
    unsafe {
        let inputs = views(device, Buffer::Input, inputs, &manifest.inputs)?;
        let outputs = views(device, Buffer::Output, outputs, &manifest.outputs)?;
        program.call_into(&inputs, &outputs, stream, watcher)
    }
}

/// Calls a program on CUDA or HIP, and leaves its results on the GPU.
///
/// # Safety
///
/// As for [`call`].
pub unsafe fn call_allocating(
    program: &mut Program,
    inputs: &[DLTensor],
    stream: usize,
) -> Result<Vec<GpuTensor>, Error> {
    // SAFETY: the caller vouches for all of it.
    let results = unsafe {
        let inputs = views(program.device(), Buffer::Input, inputs, &program.manifest().inputs)?;
        program.call_allocating(&inputs, stream)?
    };
    let device = program.device().place();
    let results = program.planned_outputs().iter().zip(results);
    Ok(results.map(|(ty, memory)| GpuTensor::new(ty.clone(), device, memory)).collect())
}

/// Waits for the program's calls so far, on whichever streams they are.
pub fn wait(program: &mut Program) -> Result<(), Error> {
    program.wait()
}

/// # Safety
///
/// Each `shape` and `strides` is null, or has `ndim` numbers.
unsafe fn views(
    device: &Device,
    name: fn(usize) -> Buffer,
    tensors: &[DLTensor],
    wanted: &[TensorType],
) -> Result<Vec<View>, Error> {
    // SAFETY: the caller vouches for it.
    let one = |(index, tensor)| unsafe { view(device, name(index), tensor, wanted.get(index)) };
    tensors.iter().enumerate().map(one).collect()
}

/// # Safety
///
/// As for [`views`].
unsafe fn view(
    device: &Device,
    name: Buffer,
    tensor: &DLTensor,
    wanted: Option<&TensorType>,
) -> Result<View, Error> {
    let is_on_gpu = is_on_gpu(name, tensor.device, device)?;
    // SAFETY: the caller vouches for both lists, and `type_of` checks `ndim`.
    let (element, shape, strides) = unsafe {
        let (element, shape) = type_of(name, tensor, wanted)?;
        let strides = numbers(tensor.strides, shape.len());
        (element, shape, strides)
    };
    let start = (tensor.data.expose_provenance() as u64, tensor.byte_offset);
    View::new(name, is_on_gpu, start, element, &shape, strides)
}

fn is_on_gpu(name: Buffer, found: DLDevice, device: &Device) -> Result<bool, Error> {
    let own = device.place();
    match found.device_type {
        DLDevice::CPU | DLDevice::CUDA_HOST | DLDevice::ROCM_HOST => Ok(false),
        DLDevice::CUDA_MANAGED if own.device_type == DLDevice::CUDA => Ok(true),
        _ if found == own => Ok(true),
        _ if own == DLDevice::HOST => Err(refused(
            name,
            format!("is on {found}, but the program is on {device}, which takes only host tensors"),
        )),
        _ => Err(refused(name, format!("is on {found}, but the program is on {own}"))),
    }
}

/// # Safety
///
/// `shape` is null, or has `ndim` numbers.
unsafe fn type_of(
    name: Buffer,
    tensor: &DLTensor,
    wanted: Option<&TensorType>,
) -> Result<(ElementType, Vec<u64>), Error> {
    let DLTensor { ndim, dtype, .. } = *tensor;
    let same = wanted.map(|ty| ty.element).filter(|&element| DLDataType::from(element) == dtype);
    let Some(element) = same.or(dtype.element()) else {
        let wanted = wanted.map(|ty| format!(", but must be {ty}")).unwrap_or_default();
        return Err(refused(name, format!("has elements of {dtype}{wanted}")));
    };
    if !(0..=MAX_RANK).contains(&ndim) {
        return Err(refused(name, format!("has {ndim} dimensions")));
    }
    // SAFETY: the caller vouches for it.
    let Some(sizes) = (unsafe { numbers(tensor.shape, ndim as usize) }) else {
        return Err(refused(name, "has a null pointer for its shape".into()));
    };
    let shape: Result<_, _> = sizes.iter().map(|&size| u64::try_from(size)).collect();
    Ok((element, shape.map_err(|_| refused(name, format!("has a negative size in {sizes:?}")))?))
}

/// # Safety
///
/// `start` is null, or has `count` numbers that outlive `'a`.
unsafe fn numbers<'a>(start: *const i64, count: usize) -> Option<&'a [i64]> {
    match count {
        0 => Some(&[]),
        // SAFETY: the caller vouches for it.
        _ => (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start, count) }),
    }
}

fn refused(name: Buffer, problem: String) -> Error {
    Error::new(ErrorKind::Tensor, format!("{name} {problem}"))
}
