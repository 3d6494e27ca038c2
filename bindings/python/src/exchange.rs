//! DLPack's table of C functions, through which a library describes its tensors with no capsule each.

use std::ffi::{CStr, c_int, c_void};
use std::mem::MaybeUninit;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple, PyType};
use tosac_runtime::dlpack::DLTensor;

use crate::error;

const NAME: &CStr = c"dlpack_exchange_api";

type Describe = unsafe extern "C" fn(*mut ffi::PyObject, *mut DLTensor) -> c_int;

/// `DLPackExchangeAPI`, of major version 1, as far as we use it.
#[repr(C)]
struct Table {
    major: u32,
    minor: u32,
    earlier: *const c_void,
    managed: [*const c_void; 3],
    describe: Option<Describe>,
}

/// For the tensors of one class.
#[pyclass(frozen, module = "tosac._native")]
pub struct Exchange {
    class: Py<PyType>,
    describe: Describe,
}

#[pymethods]
impl Exchange {
    #[new]
    #[pyo3(signature = (class, /))]
    fn new(class: Bound<'_, PyType>) -> PyResult<Self> {
        let capsule = class.getattr("__dlpack_c_exchange_api__")?.cast_into::<PyCapsule>()?;
        let table = capsule.pointer_checked(Some(NAME))?.cast::<Table>().as_ptr();
        // SAFETY: the name promises the version, the version the rest, and both that it stays.
        let describe = unsafe { ((*table).major == 1).then(|| (*table).describe) }.flatten();
        let lacks = || error::new("unavailable", format!("{class} has another version of DLPack"));
        Ok(Self { describe: describe.ok_or_else(lacks)?, class: class.unbind() })
    }
}

impl Exchange {
    /// They are valid while the tensors live unchanged.
    pub fn borrow(&self, tensors: &Bound<'_, PyTuple>) -> PyResult<Vec<DLTensor>> {
        let (py, class) = (tensors.py(), self.class.as_ptr().cast());
        let one = |tensor: Borrowed<'_, '_, PyAny>| {
            let mut described = MaybeUninit::uninit();
            // SAFETY: the function takes an instance of its class, and fills the tensor if it gives 0.
            unsafe {
                if ffi::PyObject_TypeCheck(tensor.as_ptr(), class) == 0 {
                    return Err(error::new("argument", format!("{tensor:?} is no tensor")));
                }
                match (self.describe)(tensor.as_ptr(), described.as_mut_ptr()) {
                    0 => Ok(described.assume_init()),
                    _ => Err(PyErr::fetch(py)),
                }
            }
        };
        tensors.iter_borrowed().map(one).collect()
    }
}
