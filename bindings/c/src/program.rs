//! Devices, and the programs that are loaded on them.

use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::Mutex;

use tosac_runtime::dlpack::{self, DLDevice, DLTensor};
use tosac_runtime::{DeviceChoice, Interrupter};

use crate::arguments::{Place, Store, answer, create, given, text};
use crate::bundle::{Bundle, Side, tensors};
use crate::error::{Error, Kind, Status, free, guard};

/// `tosac_device`.
pub type Device = DeviceChoice;

/// `tosac_program`.
struct Program {
    program: Mutex<tosac_runtime::Program>,
    interrupter: Interrupter,
    first_entry: String,
    info: Info,
    _store: Store,
}

/// `tosac_program_info`.
#[repr(C)]
struct Info {
    device: *const c_char,
    fallback: *const c_char,
    place: DLDevice,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tosac_device_open(name: *const c_char, device: Place<Device>) -> Status {
    // SAFETY: the header asks for text.
    guard(|| create("device", device, || Ok(Device::open(unsafe { text("name", name) }?)?)))
}

#[unsafe(no_mangle)]
extern "C" fn tosac_device_free(device: Option<Box<Device>>) {
    free(device);
}

#[unsafe(no_mangle)]
extern "C" fn tosac_program_load(
    device: Option<&Device>,
    bundle: Option<&Bundle>,
    program: Place<Program>,
) -> Status {
    let load = || {
        let (choice, bundle) = (given("device", device)?, &given("bundle", bundle)?.bundle);
        let (device, fallback) = choice.device_for(bundle.manifest())?;
        let (program, mut store) = (device.load(bundle)?, Store::default());
        let info = Info {
            device: store.text(&device.to_string()),
            fallback: fallback.map_or(ptr::null(), |reason| store.text(&reason)),
            place: dlpack::place(&device),
        };
        Ok(Program {
            interrupter: program.interrupter(),
            first_entry: bundle.manifest().entry.clone(),
            program: program.into(),
            info,
            _store: store,
        })
    };
    guard(|| create("program", program, load))
}

#[unsafe(no_mangle)]
extern "C" fn tosac_program_get_info(program: Option<&Program>, info: Place<Info>) -> Status {
    guard(|| answer("info", info, || Ok(&raw const given("program", program)?.info)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tosac_program_run(
    program: Option<&Program>,
    inputs: *const DLTensor,
    input_count: usize,
    outputs: *const DLTensor,
    output_count: usize,
    stream: *mut c_void,
) -> Status {
    let call = Call { inputs, input_count, outputs, output_count, stream };
    // SAFETY: the header asks for what the call needs.
    guard(|| unsafe { call.make(given("program", program)?, None) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tosac_program_run_entry(
    program: Option<&Program>,
    entry: *const c_char,
    inputs: *const DLTensor,
    input_count: usize,
    outputs: *const DLTensor,
    output_count: usize,
    stream: *mut c_void,
) -> Status {
    let call = Call { inputs, input_count, outputs, output_count, stream };
    // SAFETY: the header asks for text, and for what the call needs.
    guard(|| unsafe { call.make(given("program", program)?, Some(text("entry", entry)?)) })
}

/// The arguments that every way to run a program takes.
struct Call {
    inputs: *const DLTensor,
    input_count: usize,
    outputs: *const DLTensor,
    output_count: usize,
    stream: *mut c_void,
}

impl Call {
    /// There are that many tensors, with their memory, and the stream is live.
    unsafe fn make(self, handle: &Program, entry: Option<&str>) -> Result<(), Error> {
        let mut program = handle.program.lock().map_err(|_| {
            Error::new(Kind::Internal, "an earlier call broke this program; load it again")
        })?;
        let manifest = program.select(entry.unwrap_or(&handle.first_entry))?.manifest();
        // SAFETY: the caller vouches for all of it.
        unsafe {
            let inputs = tensors(manifest, Side::Input, self.inputs, self.input_count)?;
            let outputs = tensors(manifest, Side::Output, self.outputs, self.output_count)?;
            Ok(dlpack::call(&mut program, inputs, outputs, self.stream.expose_provenance())?)
        }
    }
}

/// It only sets a flag. The guard was set up by the load, so it takes no lock either.
#[unsafe(no_mangle)]
extern "C" fn tosac_program_interrupt(program: Option<&Program>) -> Status {
    guard(|| given("program", program).map(|program| program.interrupter.interrupt()))
}

#[unsafe(no_mangle)]
extern "C" fn tosac_program_free(program: Option<Box<Program>>) {
    free(program);
}
