//! Calls with DLPack's tensors, for the C and Python interfaces.
//!
//! Each tensor is on the host or on the program's GPU. A `stream` is a `CUstream` or `hipStream_t` as
//! a number: 0 and 1 are the legacy default stream, and 2 is the per-thread one.

use std::ffi::c_void;
use std::{fmt, ptr, slice};

use crate::device::Lease;
use crate::manifest::{Buffer, TensorType};
use crate::program::{View, bytes, zeros};
use crate::{Device, ElementType, Error, ErrorKind, Manifest, Program, Tensor};

/// NumPy's limit. It keeps a wild `ndim` from being used as a length.
const MAX_RANK: i32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct DLDevice {
    pub device_type: i32,
    pub device_id: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct DLDataType {
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct DLTensor {
    pub data: *mut c_void,
    pub device: DLDevice,
    pub ndim: i32,
    pub dtype: DLDataType,
    pub shape: *mut i64,
    /// In elements. Null is dense and row-major.
    pub strides: *mut i64,
    pub byte_offset: u64,
}

// SAFETY: it is plain data, and only unsafe functions follow its pointers.
unsafe impl Send for DLTensor {}
// SAFETY: as for `Send`.
unsafe impl Sync for DLTensor {}

impl DLDevice {
    pub const CPU: i32 = 1;
    pub const CUDA: i32 = 2;
    pub const ROCM: i32 = 10;
    const CUDA_HOST: i32 = 3;
    const ROCM_HOST: i32 = 11;
    const CUDA_MANAGED: i32 = 13;
    pub const HOST: Self = Self { device_type: Self::CPU, device_id: 0 };
}

impl fmt::Display for DLDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.device_type {
            Self::CPU | Self::CUDA_HOST | Self::ROCM_HOST => f.write_str("the host"),
            Self::CUDA | Self::CUDA_MANAGED => write!(f, "cuda:{}", self.device_id),
            Self::ROCM => write!(f, "hip:{}", self.device_id),
            other => write!(f, "a device of DLPack's type {other}"),
        }
    }
}

impl From<ElementType> for DLDataType {
    fn from(element: ElementType) -> Self {
        use ElementType::*;
        let code = match element {
            I8 | I16 | I32 | I48 | I64 => 0,
            Ui8 | Ui16 => 1,
            F16 | F32 | F64 => 2,
            Bf16 => 4,
            I1 => 6,
        };
        Self { code, bits: 8 * element.bytes() as u8, lanes: 1 }
    }
}

impl DLDataType {
    /// An int64 is `i64` here, though it also stands for `i48`.
    pub fn element(self) -> Option<ElementType> {
        use ElementType::*;
        let all = [I1, I8, I16, I32, I64, Ui8, Ui16, F16, Bf16, F32, F64];
        all.into_iter().find(|&element| Self::from(element) == self)
    }
}

impl fmt::Display for DLDataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, bits, lanes } = *self;
        match ["int", "uint", "float", "handle", "bfloat", "complex", "bool"].get(code as usize) {
            Some(name) if lanes == 1 => write!(f, "{name}{bits}"),
            _ => write!(f, "DLPack's type {code} with {bits} bits and {lanes} lanes"),
        }
    }
}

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
    let (device, manifest) = (program.device(), program.manifest());
    // SAFETY: the caller vouches for all of it.
    unsafe {
        let inputs = views(device, Buffer::Input, inputs, &manifest.inputs)?;
        let outputs = views(device, Buffer::Output, outputs, &manifest.outputs)?;
        program.call_into(&inputs, &outputs, stream)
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

/// A dense result in a GPU's memory. It may outlive its program, and may be dropped while any stream
/// still reads it.
pub struct GpuTensor {
    ty: TensorType,
    device: DLDevice,
    memory: Box<dyn Lease>,
    shape: Vec<i64>,
    strides: Vec<i64>,
}

impl GpuTensor {
    fn new(ty: TensorType, device: DLDevice, memory: Box<dyn Lease>) -> Self {
        let shape: Vec<i64> = ty.dimensions().into_iter().flatten().map(|n| n as i64).collect();
        let mut strides = vec![1i64; shape.len()];
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis].saturating_mul(shape[axis].max(1));
        }
        Self { ty, device, memory, shape, strides }
    }

    pub fn ty(&self) -> &TensorType {
        &self.ty
    }

    /// Its pointers are valid for as long as `self` lives.
    pub fn describe(&self) -> DLTensor {
        DLTensor {
            data: ptr::with_exposed_provenance_mut(self.memory.address() as usize),
            device: self.device,
            ndim: self.shape.len() as i32,
            dtype: self.ty.element.into(),
            shape: self.shape.as_ptr().cast_mut(),
            strides: self.strides.as_ptr().cast_mut(),
            byte_offset: 0,
        }
    }

    /// Makes later work on `stream` wait for the call that fills it. The host does not wait.
    ///
    /// # Safety
    ///
    /// `stream` is a default stream, or a live one.
    pub unsafe fn ready_on(&self, stream: usize) -> Result<(), Error> {
        // SAFETY: the caller vouches for it.
        unsafe { self.memory.ready_on(stream) }
    }

    /// Waits for the call that fills it.
    pub fn wait(&self) -> Result<(), Error> {
        self.memory.read(&mut [])
    }

    /// Waits for the call, and copies the result.
    pub fn to_host(&self) -> Result<Tensor, Error> {
        let mut data = zeros(bytes(&self.ty))?;
        self.memory.read(&mut data)?;
        Tensor::new(self.ty.element, self.ty.dimensions().unwrap_or_default(), data)
    }
}

impl fmt::Debug for GpuTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GpuTensor({} on {})", self.ty, self.device)
    }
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
    let view = |(index, tensor): (usize, &DLTensor)| {
        let name = name(index);
        let is_on_gpu = is_on_gpu(name, tensor.device, device)?;
        // SAFETY: the caller vouches for both lists, and `type_of` checks `ndim`.
        let (element, shape, strides) = unsafe {
            let (element, shape) = type_of(name, tensor, wanted.get(index))?;
            let strides = numbers(tensor.strides, shape.len());
            (element, shape, strides)
        };
        let start = (tensor.data.expose_provenance() as u64, tensor.byte_offset);
        View::new(name, is_on_gpu, start, element, &shape, strides)
    };
    tensors.iter().enumerate().map(view).collect()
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
