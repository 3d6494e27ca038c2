//! What the CUDA and HIP devices share. HIP mirrors CUDA's driver API, and hipRTC mirrors NVRTC.

#[cfg(all(test, target_os = "linux"))]
#[allow(unsafe_code)]
pub(super) mod claims;
#[allow(unsafe_code)]
pub(super) mod driver;
#[allow(unsafe_code)]
mod graph;
#[allow(unsafe_code)]
pub(super) mod library;
#[allow(unsafe_code)]
mod pool;
#[allow(unsafe_code)]
mod queue;
#[allow(unsafe_code)]
mod readback;
#[allow(unsafe_code)]
mod remains;
mod replay;
#[allow(unsafe_code)]
pub(super) mod rtc;
mod run;
#[allow(unsafe_code)]
mod staging;
#[allow(unsafe_code)]
mod stream;
pub(super) mod strided;

pub(super) use queue::load;

use crate::{Error, ErrorKind};

/// Says that the GPU of this `api` could not be opened, because of `cause`.
pub(super) fn not_opened(api: &str, index: u32, cause: &Error) -> Error {
    let unavailable = |message| Error::new(ErrorKind::Unavailable, message);
    if cause.is_of_present_device() {
        return unavailable(format!("{api} GPU {index} does not open: {cause}"))
            .of_present_device();
    }
    unavailable(format!("no {api} GPU is available: {cause}"))
}
