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
