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
    guard(|| {
        let mut program = given("program", program)?.program.lock().map_err(|_| {
            Error::new(Kind::Internal, "an earlier call broke this program; load it again")
        })?;
        // SAFETY: the header asks for that many tensors, for their memory and for the stream.
        unsafe {
            let inputs = tensors(program.manifest(), Side::Input, inputs, input_count)?;
            let outputs = tensors(program.manifest(), Side::Output, outputs, output_count)?;
            Ok(dlpack::call(&mut program, inputs, outputs, stream.expose_provenance())?)
        }
    })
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
