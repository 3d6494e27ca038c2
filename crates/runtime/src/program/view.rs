//! A tensor in a caller's memory.

use std::borrow::Cow;
use std::{ptr, slice};

use crate::layout::Layout;
use crate::manifest::{Buffer, TensorType};
use crate::tensor::reserve;
use crate::{ElementType, Error, ErrorKind};

/// Its numbers are checked. Whether its memory is there, only the caller knows.
pub(crate) struct View {
    pub ty: TensorType,
    pub is_on_gpu: bool,
    /// `None` if it has no elements.
    pub layout: Option<Layout>,
}

impl View {
    /// The first element is `offset` bytes past `address`. `name` is for errors.
    pub fn new(
        name: Buffer,
        is_on_gpu: bool,
        (address, offset): (u64, u64),
        element: ElementType,
        shape: &[u64],
        strides: Option<&[i64]>,
    ) -> Result<Self, Error> {
        let refuse = |problem| Err(Error::new(ErrorKind::Tensor, format!("{name} {problem}")));
        let ty = TensorType::fixed(element, shape);
        if let Some(strides) = strides.filter(|strides| strides.len() != shape.len()) {
            return refuse(format!(
                "has {} dimensions, but {} strides",
                shape.len(),
                strides.len()
            ));
        }
        if shape.contains(&0) {
            return Ok(Self { ty, is_on_gpu, layout: None });
        }
        if address == 0 {
            return refuse("has a null pointer for its data".into());
        }
        let from = |start| Layout::new(start, element.bytes() as u64, shape, strides);
        match address.checked_add(offset).and_then(from) {
            None => refuse(format!("is {ty}, and its size or its addresses overflow")),
            layout => Ok(Self { ty, is_on_gpu, layout }),
        }
    }

    /// Whether the two may share a byte.
    pub fn is_near(&self, other: &Self) -> bool {
        let both = self.layout.as_ref().zip(other.layout.as_ref());
        self.is_on_gpu == other.is_on_gpu && both.is_some_and(|(a, b)| a.extent_meets(b))
    }

    /// Whether both are dense, from the same address on.
    pub fn starts_with(&self, other: &Self) -> bool {
        let both = self.layout.as_ref().zip(other.layout.as_ref());
        both.is_some_and(|(a, b)| a.is_dense() && b.is_dense() && a.start == b.start)
    }

    /// The dense bytes of a host tensor, with each `i1` as 0 or 1.
    ///
    /// # Safety
    ///
    /// Its elements may be read, and do not change while the result lives.
    pub unsafe fn gather(&self) -> Result<Cow<'_, [u8]>, Error> {
        let Some(layout) = &self.layout else { return Ok(Cow::default()) };
        let run = |start: u64| {
            let start = ptr::with_exposed_provenance(start as usize);
            // SAFETY: a run holds only elements, for which the caller vouches.
            unsafe { slice::from_raw_parts(start, layout.run_bytes as usize) }
        };
        if layout.is_dense() && self.ty.element != ElementType::I1 {
            return Ok(Cow::Borrowed(run(layout.start)));
        }
        let mut data = reserve(layout.bytes())?;
        layout.for_each_run(|start| data.extend_from_slice(run(start)));
        if self.ty.element == ElementType::I1 {
            data.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        Ok(Cow::Owned(data))
    }

    /// Sets the elements of a host tensor from their dense bytes.
    ///
    /// # Safety
    ///
    /// Its elements may be written, and nothing else uses them meanwhile.
    pub unsafe fn scatter(&self, data: &[u8]) {
        let Some(layout) = &self.layout else { return };
        let mut runs = data.chunks_exact(layout.run_bytes as usize);
        layout.for_each_run(|start| {
            let run = runs.next().expect("the data is as long as the tensor");
            let start = ptr::with_exposed_provenance_mut(start as usize);
            // SAFETY: a run holds only elements, for which the caller vouches.
            unsafe { ptr::copy_nonoverlapping(run.as_ptr(), start, run.len()) };
        });
    }
}
