//! DLPack capsules, in and out.

use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};
use std::sync::Arc;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tosac_runtime::dlpack::{DLTensor, GpuTensor};

use crate::error;
use crate::this_process::ThisProcess;

const PLAIN: &CStr = c"dltensor";
const VERSIONED: &CStr = c"dltensor_versioned";

/// `DLManagedTensor`.
#[repr(C)]
struct Managed {
    tensor: DLTensor,
    context: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Managed),
}

/// `DLManagedTensorVersioned`, of major version 1.
#[repr(C)]
struct Versioned {
    major: u32,
    minor: u32,
    context: *mut c_void,
    deleter: *mut c_void,
    flags: u64,
    tensor: DLTensor,
}

/// A capsule, and DLPack's code of the floats that its integers stand for, or else 0. NumPy cannot
/// export bf16 or fp8.
pub type Lent<'py> = (Bound<'py, PyAny>, u8);

/// The tensors, which are valid as long as their capsules. A capsule is left unconsumed, so that it
/// still frees its own tensor.
pub fn borrow(role: &str, lent: &[Lent<'_>]) -> PyResult<Vec<DLTensor>> {
    let tensor = |(index, (capsule, code)): (usize, &Lent<'_>)| {
        let mut tensor = read(capsule).ok_or_else(|| {
            error::new("argument", format!("{role} {index} gave no capsule of DLPack 0 or 1"))
        })?;
        if *code != 0 {
            tensor.dtype.code = *code;
        }
        Ok(tensor)
    };
    lent.iter().enumerate().map(tensor).collect()
}

fn read(capsule: &Bound<'_, PyAny>) -> Option<DLTensor> {
    let capsule = capsule.cast::<PyCapsule>().ok()?;
    if capsule.is_valid_checked(Some(PLAIN)) {
        let managed = capsule.pointer_checked(Some(PLAIN)).ok()?;
        // SAFETY: the name promises a `DLManagedTensor`, which starts with its tensor.
        return Some(unsafe { managed.cast::<DLTensor>().read() });
    }
    let versioned = capsule.pointer_checked(Some(VERSIONED)).ok()?.cast::<Versioned>().as_ptr();
    // SAFETY: the name promises the version, and the version the rest.
    unsafe { ((*versioned).major == 1).then(|| (*versioned).tensor) }
}

pub type Shared = Arc<ThisProcess<GpuTensor>>;

#[repr(C)]
struct Exported {
    managed: Managed,
    owner: Shared,
}

/// A capsule that keeps the tensor alive, until it is dropped or its consumer is done.
pub fn export<'py>(py: Python<'py>, tensor: &Shared) -> PyResult<Bound<'py, PyCapsule>> {
    let managed = Managed { tensor: tensor.describe(), context: ptr::null_mut(), deleter: delete };
    let exported = NonNull::from(Box::leak(Box::new(Exported { managed, owner: tensor.clone() })));
    // SAFETY: it starts with a `DLManagedTensor`, which lives until its deleter is called.
    unsafe {
        PyCapsule::new_with_pointer_and_destructor(py, exported.cast(), PLAIN, Some(drop_capsule))
    }
}

unsafe extern "C" fn delete(managed: *mut Managed) {
    // SAFETY: `export` boxed it, and DLPack has the deleter called once.
    drop(unsafe { Box::from_raw(managed.cast::<Exported>()) });
}

unsafe extern "C" fn drop_capsule(capsule: *mut ffi::PyObject) {
    // SAFETY: Python passes the capsule. A consumer renames it, and then calls the deleter itself.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, PLAIN.as_ptr()) != 0 {
            delete(ffi::PyCapsule_GetPointer(capsule, PLAIN.as_ptr()).cast());
        }
    }
}
