//! Calls that a framework makes again and again, with hundreds of weights among their arguments.

use super::{DLDataType, DLDevice, DLTensor, MAX_RANK, numbers, view};
use crate::manifest::{Buffer, TensorType};
use crate::program::View;
use crate::{Bundle, Device, Error, Program};

/// Loads a bundle for such calls. On CUDA and HIP it shares equal weights with all other programs that
/// were loaded so. On CUDA its graphs may hold the addresses of a caller's tensors. A caller that captures
/// it must keep it.
pub fn load(device: &Device, bundle: &Bundle) -> Result<Program, Error> {
    device.load_as(bundle, true)
}

/// The tensors of one program's last call. One that comes again is not checked again.
#[derive(Default)]
#[allow(missing_debug_implementations)]
pub struct Bound {
    inputs: Side,
    outputs: Side,
}

#[derive(Default)]
struct Side {
    described: Vec<Description>,
    views: Vec<View>,
}

#[derive(PartialEq)]
struct Description<List = Vec<i64>> {
    place: (usize, u64, DLDevice, DLDataType),
    shape: Option<List>,
    strides: Option<List>,
}

impl Description {
    fn borrowed(&self) -> Description<&[i64]> {
        let Description { place, shape, strides } = self;
        Description { place: *place, shape: shape.as_deref(), strides: strides.as_deref() }
    }
}

impl Bound {
    /// As [`call`](super::call).
    ///
    /// # Safety
    ///
    /// The same.
    pub unsafe fn call(
        &mut self,
        program: &mut Program,
        inputs: &[DLTensor],
        outputs: &[DLTensor],
        stream: usize,
    ) -> Result<(), Error> {
        let (device, manifest) = (program.device(), program.manifest());
        // SAFETY: the caller vouches for all of it.
        unsafe {
            self.inputs.follow(device, Buffer::Input, inputs, &manifest.inputs)?;
            self.outputs.follow(device, Buffer::Output, outputs, &manifest.outputs)?;
            program.call_into(&self.inputs.views, &self.outputs.views, stream, None)
        }
    }
}

impl Side {
    /// # Safety
    ///
    /// Each `shape` and `strides` is null, or has `ndim` numbers.
    unsafe fn follow(
        &mut self,
        device: &Device,
        name: fn(usize) -> Buffer,
        tensors: &[DLTensor],
        wanted: &[TensorType],
    ) -> Result<(), Error> {
        self.described.truncate(tensors.len());
        self.views.truncate(tensors.len());
        for (index, tensor) in tensors.iter().enumerate() {
            let is_sane = (0..=MAX_RANK).contains(&tensor.ndim);
            // SAFETY: the caller vouches for it.
            let list = |start| is_sane.then(|| unsafe { numbers(start, tensor.ndim as usize) })?;
            let place = (tensor.data.addr(), tensor.byte_offset, tensor.device, tensor.dtype);
            let (shape, strides) = (list(tensor.shape), list(tensor.strides));
            let known = self.described.get(index).map(Description::borrowed);
            if known == Some(Description { place, shape, strides }) {
                continue;
            }
            // SAFETY: likewise.
            let new = unsafe { view(device, name(index), tensor, wanted.get(index)) }?;
            let [shape, strides] = [shape, strides].map(|list| list.map(Vec::from));
            put(&mut self.views, index, new);
            put(&mut self.described, index, Description { place, shape, strides });
        }
        Ok(())
    }
}

fn put<T>(list: &mut Vec<T>, index: usize, item: T) {
    match list.get_mut(index) {
        Some(old) => *old = item,
        None => list.push(item),
    }
}
