//! A pass manager that holds upstream's passes and ours, and turns their failures into errors.

use std::cell::RefCell;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use melior::diagnostic::DiagnosticSeverity;
use melior::ir::Module;
use melior::ir::r#type::TypeId;
use melior::pass::{ExternalPass, Pass, PassManager};
use melior::{Context, StringRef};
use mlir_sys::{MlirExternalPass, MlirExternalPassCallbacks, MlirOperation};

use super::Op;
use super::op::place;
use crate::error::{Diagnostic, Error, ErrorKind, Result};

/// MLIR may quote a whole constant in a message.
const MESSAGE_LIMIT: usize = 400;
/// One mistake may bring an error for each line.
const MAX_ERRORS: usize = 20;

/// Runs `work`. If it gives nothing, fails with the errors that MLIR reported, as of `kind`.
pub fn collect_errors<T>(
    context: &Context,
    kind: ErrorKind,
    work: impl FnOnce() -> Option<T>,
) -> Result<T> {
    let errors = Rc::new(RefCell::new(Vec::new()));
    let sink = errors.clone();
    let handler = context.attach_diagnostic_handler(move |diagnostic| {
        if matches!(diagnostic.severity(), DiagnosticSeverity::Error) {
            let mut message = String::new();
            // A message that quotes bytes which are not UTF-8 ends there.
            let _ = std::fmt::write(&mut message, format_args!("{diagnostic}"));
            message.truncate(message.floor_char_boundary(MESSAGE_LIMIT));
            sink.borrow_mut().push(Error::new(kind, message).or_at(place(diagnostic.location())));
        }
        true
    });
    let outcome = work();
    context.detach_diagnostic_handler(handler);
    outcome.ok_or_else(|| {
        let mut errors = errors.take();
        if errors.len() > MAX_ERRORS {
            let message = format!("{} more errors are left out", errors.len() - MAX_ERRORS);
            errors.truncate(MAX_ERRORS);
            errors.push(Error { diagnostics: vec![Diagnostic::note(message, None)] });
        }
        Error::all(errors).err().unwrap_or_else(|| Error::new(kind, "MLIR gave no reason"))
    })
}

pub struct Passes<'c> {
    context: &'c Context,
    manager: PassManager<'c>,
    failure: Rc<RefCell<Option<Error>>>,
}

impl<'c> Passes<'c> {
    pub fn new(context: &'c Context) -> Passes<'c> {
        Passes { context, manager: PassManager::new(context), failure: Rc::default() }
    }

    /// Adds upstream passes, in the syntax of `mlir-opt --pass-pipeline`.
    pub fn add_upstream(&self, text: &str) -> Result<()> {
        unsafe extern "C" fn append(part: mlir_sys::MlirStringRef, message: *mut c_void) {
            // SAFETY: `message` is the string below, and `part` is live during this call.
            let (message, part) =
                unsafe { (&mut *message.cast::<String>(), StringRef::from_raw(part)) };
            message.push_str(part.as_str().unwrap_or_default());
        }
        let mut message = String::new();
        // SAFETY: `message` outlives the call. melior only wraps the call that replaces all passes.
        let outcome = unsafe {
            mlir_sys::mlirOpPassManagerAddPipeline(
                mlir_sys::mlirPassManagerGetAsOpPassManager(self.manager.to_raw()),
                StringRef::new(text).to_raw(),
                Some(append),
                (&raw mut message).cast(),
            )
        };
        if outcome.value != 0 {
            return Ok(());
        }
        let reason = message.lines().next().and_then(|line| line.rsplit("error: ").next());
        Err(Error::new(
            ErrorKind::Usage,
            format!("in pass '{text}': {}", reason.unwrap_or_default()),
        ))
    }

    /// Adds a pass on the module that is written in Rust.
    pub fn add_ours(&self, name: &'static str, run: impl Fn(Op<'c>) -> Result<()> + Clone) {
        let failure = self.failure.clone();
        let callback = move |module: MlirOperation, pass: ExternalPass<'_>| {
            // SAFETY: the module is live while its pass runs.
            let module = unsafe { Op::from_raw(module) };
            // A panic must not unwind into C++.
            let outcome = catch_unwind(AssertUnwindSafe(|| run(module)))
                .unwrap_or_else(|_| Err(Error::internal(format!("the pass {name} panicked"))));
            if let Err(error) = outcome {
                failure.replace(Some(error));
                pass.signal_failure();
            }
        };
        self.manager.add_pass(external_pass(name, callback));
    }

    /// Errors that MLIR itself reports count as of `kind`.
    pub fn run(&self, module: &mut Module<'c>, kind: ErrorKind) -> Result<()> {
        collect_errors(self.context, kind, || self.manager.run(module).ok())
            .map_err(|error| self.failure.take().unwrap_or(error))
    }
}

/// A pass on the module. melior's `create_external` never frees the box around its callback.
fn external_pass<F: Fn(MlirOperation, ExternalPass) + Clone>(
    name: &'static str,
    callback: F,
) -> Pass {
    extern "C" fn construct(_: *mut c_void) {}
    unsafe extern "C" fn destruct<F>(callback: *mut c_void) {
        // SAFETY: each pass has a box of its own, and this is its last use.
        drop(unsafe { Box::from_raw(callback.cast::<F>()) });
    }
    unsafe extern "C" fn clone<F: Clone>(callback: *mut c_void) -> *mut c_void {
        // SAFETY: the box lives as long as its pass.
        Box::into_raw(Box::new(unsafe { &*callback.cast::<F>() }.clone())).cast()
    }
    unsafe extern "C" fn run<F: Fn(MlirOperation, ExternalPass)>(
        module: MlirOperation,
        pass: MlirExternalPass,
        callback: *mut c_void,
    ) {
        // SAFETY: the pass is running, and the box lives as long as it does.
        unsafe { (*callback.cast::<F>())(module, ExternalPass::from_raw(pass)) }
    }
    static IDENTITY: u64 = 0;
    let callbacks = MlirExternalPassCallbacks {
        construct: Some(construct),
        destruct: Some(destruct::<F>),
        initialize: None,
        clone: Some(clone::<F>),
        run: Some(run::<F>),
    };
    let [name, description, anchor] =
        [name, "", "builtin.module"].map(|text| StringRef::new(text).to_raw());
    // SAFETY: the texts are static, and the callbacks fit the box.
    unsafe {
        Pass::from_raw(mlir_sys::mlirCreateExternalPass(
            TypeId::create(&IDENTITY).to_raw(),
            name,
            name,
            description,
            anchor,
            0,
            std::ptr::null_mut(),
            callbacks,
            Box::into_raw(Box::new(callback)).cast(),
        ))
    }
}
