//! Calls of a loaded program.

use std::ops::ControlFlow;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, PoisonError};

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};
use tosac_runtime::Tensor;
use tosac_runtime::dlpack::{self, DLDevice, DLTensor, Watcher, repeated};
use tosac_runtime::manifest::Step;

use crate::capsule::{self, Lent};
use crate::exchange::Exchange;
use crate::gpu_tensor::GpuTensor;
use crate::signals::Caller;
use crate::this_process::ThisProcess;
use crate::{error, signals};

/// CUDA's handle for the default stream of whichever thread uses it.
const PER_THREAD_STREAM: usize = 2;

/// Python lets one thread call it at a time, with a lock that Ctrl-C can break into.
#[pyclass(frozen, module = "tosac._native")]
pub struct Program {
    program: ThisProcess<Mutex<tosac_runtime::Program>>,
    bound: Mutex<repeated::Bound>,
    /// If not, a call on GPU tensors only queues work, and is over at once.
    has_control_flow: bool,
}

#[pymethods]
impl Program {
    fn call(
        &self,
        py: Python<'_>,
        arguments: Vec<Lent<'_>>,
        results: Vec<Lent<'_>>,
        stream: usize,
        in_main_thread: bool,
    ) -> PyResult<()> {
        let inputs = capsule::borrow("input", &arguments)?;
        let outputs = capsule::borrow("output", &results)?;
        let heed_signals = in_main_thread && self.may_wait(inputs.iter().chain(&outputs), stream);
        // SAFETY: the capsules keep the tensors valid, and the stream is the caller's.
        self.run(py, heed_signals, |program| unsafe {
            dlpack::call(program, &inputs, &outputs, stream)
        })
    }

    /// `watcher` has the outputs' numbers, and a function that says whether to stop.
    fn call_streaming(
        &self,
        py: Python<'_>,
        arguments: Vec<Lent<'_>>,
        results: Vec<Lent<'_>>,
        stream: usize,
        in_main_thread: bool,
        watcher: (Vec<usize>, Py<PyAny>),
    ) -> PyResult<()> {
        let inputs = capsule::borrow("input", &arguments)?;
        let outputs = capsule::borrow("output", &results)?;
        let heed_signals = in_main_thread && self.may_wait(inputs.iter().chain(&outputs), stream);
        let (watch, function, mut raised) = (watcher.0, Arc::new(watcher.1), Ok(()));
        let done = self.run_for_caller(py, heed_signals, |program, caller| {
            let mut on_round = |rounds, watched: &[Tensor]| {
                let (function, watched) = (function.clone(), watched.to_vec());
                match caller.run(move || tell(&function, rounds, &watched)) {
                    Some(Ok(false)) => return ControlFlow::Continue(()),
                    Some(Err(error)) => raised = Err(error),
                    Some(Ok(true)) | None => {}
                }
                ControlFlow::Break(())
            };
            let watcher = Some(Watcher { outputs: &watch, on_round: &mut on_round });
            // SAFETY: as in `call`.
            unsafe { dlpack::call_streaming(program, &inputs, &outputs, stream, watcher) }
        });
        raised.and(done)
    }

    fn call_repeated(
        &self,
        exchange: &Exchange,
        arguments: Bound<'_, PyTuple>,
        results: Bound<'_, PyTuple>,
        stream: usize,
        in_main_thread: bool,
    ) -> PyResult<()> {
        let (inputs, outputs) = (exchange.borrow(&arguments)?, exchange.borrow(&results)?);
        let heed_signals = in_main_thread && self.may_wait(inputs.iter().chain(&outputs), stream);
        self.run(arguments.py(), heed_signals, |program| {
            let mut bound = self.bound.lock().unwrap_or_else(PoisonError::into_inner);
            // SAFETY: the tuples keep the tensors alive, and the stream is the caller's.
            unsafe { bound.call(program, &inputs, &outputs, stream) }
        })
    }

    fn call_allocating(
        &self,
        py: Python<'_>,
        arguments: Vec<Lent<'_>>,
        stream: usize,
        in_main_thread: bool,
    ) -> PyResult<Vec<GpuTensor>> {
        let inputs = capsule::borrow("input", &arguments)?;
        let heed_signals = in_main_thread && self.may_wait(inputs.iter(), stream);
        // SAFETY: as in `call`.
        let results = self.run(py, heed_signals, |program| unsafe {
            dlpack::call_allocating(program, &inputs, stream)
        })?;
        Ok(results.into_iter().map(GpuTensor::new).collect())
    }

    fn select(&self, py: Python<'_>, entry: &str) -> PyResult<()> {
        self.run(py, false, |program| program.select(entry).map(drop))
    }

    fn graph_launches(&self, py: Python<'_>) -> PyResult<u64> {
        self.run(py, false, |program| Ok(program.graph_launches()))
    }

    fn wait(&self, py: Python<'_>) -> PyResult<()> {
        self.run(py, false, dlpack::wait)
    }
}

impl Program {
    pub fn new(program: tosac_runtime::Program) -> Self {
        let is_control_flow = |step: &Step| matches!(step, Step::While { .. } | Step::If { .. });
        let has_control_flow = program.manifest().programs().flatten().any(is_control_flow);
        Self {
            program: ThisProcess::new(Mutex::new(program)),
            bound: Mutex::default(),
            has_control_flow,
        }
    }

    /// Whether the call may take long, and can be made from another thread.
    fn may_wait<'a>(&self, mut tensors: impl Iterator<Item = &'a DLTensor>, stream: usize) -> bool {
        let is_on_gpu = |tensor: &DLTensor| {
            matches!(tensor.device.device_type, DLDevice::CUDA | DLDevice::ROCM)
        };
        stream != PER_THREAD_STREAM && (self.has_control_flow || !tensors.all(is_on_gpu))
    }

    fn run<T: Send>(
        &self,
        py: Python<'_>,
        heed_signals: bool,
        call: impl FnOnce(&mut tosac_runtime::Program) -> Result<T, tosac_runtime::Error> + Send,
    ) -> PyResult<T> {
        self.run_for_caller(py, heed_signals, |program, _| call(program))
    }

    fn run_for_caller<T: Send>(
        &self,
        py: Python<'_>,
        heed_signals: bool,
        call: impl FnOnce(&mut tosac_runtime::Program, &Caller) -> Result<T, tosac_runtime::Error>
        + Send,
    ) -> PyResult<T> {
        let broken = || error::new("internal", "a bug in tosac has left this program unusable");
        let locked = || {
            let program = &mut *self.program.lock().map_err(|_| broken())?;
            let done = if heed_signals {
                signals::heeding(&program.interrupter(), |caller| call(program, caller))?
            } else {
                call(program, &Caller::default())
            };
            done.map_err(error::from_runtime)
        };
        // A panic poisons the lock, so nothing sees what it left.
        py.detach(|| {
            panic::catch_unwind(AssertUnwindSafe(locked)).unwrap_or_else(|_| Err(broken()))
        })
    }
}

fn tell(function: &Py<PyAny>, rounds: u64, watched: &[Tensor]) -> PyResult<bool> {
    Python::attach(|py| {
        let part = |it: &Tensor| {
            (PyBytes::new(py, it.bytes()), it.element().to_string(), it.shape().to_vec())
        };
        function.call1(py, (rounds, watched.iter().map(part).collect::<Vec<_>>()))?.is_truthy(py)
    })
}
