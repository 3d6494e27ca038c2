//! Tensors in host memory.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use half::{bf16, f16};

use crate::manifest::{Buffer, TensorType};
use crate::{ElementType, Error, ErrorKind};

/// A dense, row-major, little-endian tensor in host memory. Clones share the data.
///
/// Two tensors are equal when their types and their bits are.
#[derive(Clone, PartialEq, Eq)]
pub struct Tensor {
    element: ElementType,
    shape: Vec<u64>,
    data: Bytes,
}

impl Tensor {
    /// Wraps `data`, which must hold exactly the elements of `shape`. An `i1` is a byte, 0 or 1.
    pub fn new(
        element: ElementType,
        shape: Vec<u64>,
        data: impl Into<Arc<Vec<u8>>>,
    ) -> Result<Self, Error> {
        Self::sharing(element, shape, Bytes::from_owner(Owner(data.into())))
    }

    /// As [`new`](Self::new), for bytes that may be a part of a mapped file.
    #[doc(hidden)]
    pub fn sharing(element: ElementType, shape: Vec<u64>, data: Bytes) -> Result<Self, Error> {
        let tensor = Self { element, shape, data };
        let (ty, given) = (tensor.ty(), tensor.data.len() as u64);
        let problem = match ty.bytes() {
            None => format!("the size of {ty} overflows"),
            Some(bytes) if bytes != given => format!("{ty} takes {bytes} bytes, not {given}"),
            _ if element == ElementType::I1 && tensor.data.iter().any(|&byte| byte > 1) => {
                format!("{ty} holds a byte that is neither 0 nor 1")
            }
            _ => return Ok(tensor),
        };
        Err(Error::new(ErrorKind::Tensor, problem))
    }

    /// Its bytes, which are not copied.
    #[doc(hidden)]
    pub fn shared_bytes(&self) -> Bytes {
        self.data.clone()
    }

    /// Copies `values`, given in row-major order.
    ///
    /// ```
    /// let tensor = tosac_runtime::Tensor::from_slice(&[2, 2], &[1f32, 2., 3., 4.])?;
    /// assert_eq!(tensor.to_vec::<f32>()?, [1., 2., 3., 4.]);
    /// # Ok::<(), tosac_runtime::Error>(())
    /// ```
    pub fn from_slice<T: Element>(shape: &[u64], values: &[T]) -> Result<Self, Error> {
        let mut data = Vec::with_capacity(size_of_val(values));
        values.iter().for_each(|value| value.append_to(&mut data));
        Self::new(T::TYPE, shape.to_vec(), data)
    }

    /// Copies the values out, in row-major order. `T` must be the tensor's own element type.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>, Error> {
        if T::TYPE != self.element {
            let message = format!("cannot read {} as {}", self.ty(), T::TYPE);
            return Err(Error::new(ErrorKind::Tensor, message));
        }
        Ok(T::read_all(&self.data))
    }

    /// The type of the elements.
    pub fn element(&self) -> ElementType {
        self.element
    }

    /// The size of each dimension.
    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// The element type and shape together, which print as `tensor<2x3xf32>`.
    pub fn ty(&self) -> TensorType {
        TensorType::fixed(self.element, &self.shape)
    }

    /// The elements' bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.data
    }
}

struct Owner(Arc<Vec<u8>>);

impl AsRef<[u8]> for Owner {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// Leaves out the data, which may be gigabytes.
impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({})", self.ty())
    }
}

/// A Rust type that stands for an [`ElementType`]. `f16` and `bf16` are those of `half` 2.
///
/// Only tosac implements it.
pub trait Element: Copy + sealed::Bytes {
    /// The element type that it stands for.
    const TYPE: ElementType;
}

mod sealed {
    pub trait Bytes: Sized {
        fn append_to(&self, data: &mut Vec<u8>);
        fn read_all(data: &[u8]) -> Vec<Self>;
    }
}

macro_rules! numbers {
    ($($number:ty => $element:ident),*) => {$(
        impl Element for $number {
            const TYPE: ElementType = ElementType::$element;
        }

        impl sealed::Bytes for $number {
            fn append_to(&self, data: &mut Vec<u8>) {
                data.extend(self.to_le_bytes());
            }

            fn read_all(data: &[u8]) -> Vec<Self> {
                data.as_chunks().0.iter().copied().map(Self::from_le_bytes).collect()
            }
        }
    )*};
}

numbers!(i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => Ui8, u16 => Ui16);
numbers!(f16 => F16, bf16 => Bf16, f32 => F32, f64 => F64);

impl Element for bool {
    const TYPE: ElementType = ElementType::I1;
}

impl sealed::Bytes for bool {
    fn append_to(&self, data: &mut Vec<u8>) {
        data.push(u8::from(*self));
    }

    fn read_all(data: &[u8]) -> Vec<Self> {
        data.iter().map(|&byte| byte != 0).collect()
    }
}

/// Refuses an argument with a value that its bytes can hold, but its type cannot.
pub(crate) fn check_range(name: Buffer, element: ElementType, data: &[u8]) -> Result<(), Error> {
    let stray = match element {
        ElementType::I4 => {
            data.iter().map(|&byte| i64::from(byte as i8)).find(|value| !(-8..8).contains(value))
        }
        ElementType::F4E2M1FN => data.iter().find(|&&byte| byte > 15).map(|&byte| byte.into()),
        ElementType::I48 => (data.as_chunks().0.iter().copied().map(i64::from_le_bytes))
            .find(|value| !(-(1 << 47)..1 << 47).contains(value)),
        _ => None,
    };
    stray.map_or(Ok(()), |value| {
        let message = format!("{name} holds {value}, which does not fit an {element}");
        Err(Error::new(ErrorKind::Tensor, message))
    })
}

/// An empty vector with room for `bytes`, or an error where a plain allocation would abort.
pub(crate) fn reserve(bytes: u64) -> Result<Vec<u8>, Error> {
    let mut data = Vec::new();
    match usize::try_from(bytes).map(|bytes| data.try_reserve_exact(bytes)) {
        Ok(Ok(())) => Ok(data),
        _ => Err(Error::new(ErrorKind::OutOfMemory, format!("no host memory for {bytes} bytes"))),
    }
}
