//! Loads and runs tosac bundles. Needs neither MLIR nor LLVM.
//!
//! ```no_run
//! use tosac_runtime::{Bundle, DeviceChoice, Tensor};
//!
//! let bundle = Bundle::load("model.bundle")?;
//! let (device, _why_sim) = DeviceChoice::open("auto")?.device_for(bundle.manifest())?;
//! let mut program = device.load(&bundle)?;
//! let outputs = program.run(&[Tensor::from_slice(&[1, 4], &[1f32, 2., 3., 4.])?])?;
//! println!("{:?}", outputs[0].to_vec::<f32>()?);
//! # Ok::<(), tosac_runtime::Error>(())
//! ```
//!
//! What these pages show keeps working in later versions. Hidden items serve the compiler and the
//! bindings, and may change in any release.

#![deny(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations)]

mod bundle;
mod constants;
mod device;
#[doc(hidden)]
#[allow(unsafe_code)]
pub mod dlpack;
mod donation;
mod error;
mod execute;
mod layout;
pub mod manifest;
mod profile;
mod program;
mod scratch;
mod shapes;
mod tensor;

pub use bundle::Bundle;
pub use device::{Device, DeviceChoice};
pub use error::{Error, ErrorKind};
pub use execute::Interrupter;
pub use manifest::{ElementType, Manifest};
pub use profile::{KernelProfile, Profile};
pub use program::{DeviceTensor, Program};
#[doc(hidden)]
pub use scratch::Scratch;
pub use tensor::{Element, Tensor};
#[doc(inline)]
pub use tosac_sim::{Counters, LineProfile};
