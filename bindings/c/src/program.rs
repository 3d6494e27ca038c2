//! Devices, and the programs that are loaded on them.

use std::ffi::{c_char, c_int, c_void};
use std::ops::ControlFlow;
use std::ptr;
use std::sync::Mutex;

use tosac_runtime::dlpack::{self, DLDevice, DLTensor, Watcher};
use tosac_runtime::{DeviceChoice, Interrupter, Tensor};

use crate::arguments::{Place, Store, answer, array, create, given, text};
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
    guard(|| unsafe { call.make(given("program", program)?, None, None) })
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
    guard(|| unsafe { call.make(given("program", program)?, Some(text("entry", entry)?), None) })
}

/// `tosac_on_round`.
type OnRound = unsafe extern "C" fn(*mut c_void, u64, *const DLTensor, usize) -> c_int;

#[unsafe(no_mangle)]
unsafe extern "C" fn tosac_program_run_streaming(
    program: Option<&Program>,
    entry: *const c_char,
    inputs: *const DLTensor,
    input_count: usize,
    outputs: *const DLTensor,
    output_count: usize,
    stream: *mut c_void,
    watch: *const usize,
    watch_count: usize,
    on_round: Option<OnRound>,
    context: *mut c_void,
) -> Status {
    let call = Call { inputs, input_count, outputs, output_count, stream };
    guard(|| {
        let (program, on_round) = (given("program", program)?, given("on_round", on_round)?);
        let mut tell = |rounds, watched: &[Tensor]| {
            let mut store = Store::default();
            let lent: Vec<_> = watched.iter().map(|tensor| lend(tensor, &mut store)).collect();
            // SAFETY: the header asks for such a function, and the tensors outlast its call.
            match unsafe { on_round(context, rounds, lent.as_ptr(), lent.len()) } {
                0 => ControlFlow::Continue(()),
                _ => ControlFlow::Break(()),
            }
        };
        // SAFETY: the header asks for that many numbers, for text, and for what the call needs.
        unsafe {
            let outputs = array("watch", watch, watch_count)?;
            let watcher = Watcher { outputs, on_round: &mut tell };
            call.make(program, Some(text("entry", entry)?), Some(watcher))
        }
    })
}

fn lend(tensor: &Tensor, store: &mut Store) -> DLTensor {
    DLTensor {
        data: tensor.bytes().as_ptr().cast_mut().cast(),
        device: DLDevice::HOST,
        ndim: tensor.shape().len() as i32,
        dtype: tensor.element().into(),
        shape: store.array(tensor.shape().iter().map(|&size| size as i64).collect()).cast_mut(),
        strides: ptr::null_mut(),
        byte_offset: 0,
    }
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
    unsafe fn make(
        self,
        handle: &Program,
        entry: Option<&str>,
        watcher: Option<Watcher>,
    ) -> Result<(), Error> {
        let mut program = handle.program.lock().map_err(|_| {
            Error::new(Kind::Internal, "an earlier call broke this program; load it again")
        })?;
        let manifest = program.select(entry.unwrap_or(&handle.first_entry))?.manifest();
        // SAFETY: the caller vouches for all of it.
        unsafe {
            let inputs = tensors(manifest, Side::Input, self.inputs, self.input_count)?;
            let outputs = tensors(manifest, Side::Output, self.outputs, self.output_count)?;
            let stream = self.stream.expose_provenance();
            Ok(dlpack::call_streaming(&mut program, inputs, outputs, stream, watcher)?)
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
