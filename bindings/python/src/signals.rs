//! Answering Ctrl-C during a call.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{panic, thread};

use pyo3::prelude::*;
use tosac_runtime::Interrupter;

use crate::error;

const POLL: Duration = Duration::from_millis(20);
/// As much as a main thread usually has.
const STACK_BYTES: usize = 8 << 20;

/// Does the work on another thread, so that this one can run Python's signal handlers. If one
/// raises, the work is interrupted and waited for.
pub fn heeding<T: Send>(interrupter: &Interrupter, work: impl FnOnce() -> T + Send) -> PyResult<T> {
    thread::scope(|scope| {
        let (working, ended) = mpsc::channel::<()>();
        let work = move || {
            let _working = working;
            work()
        };
        let worker = thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, work)
            .map_err(|why| error::new("out_of_memory", format!("cannot start a thread: {why}")))?;
        let mut signals = Ok(());
        while signals.is_ok() && ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
            signals = Python::attach(|py| py.check_signals());
        }
        if signals.is_err() {
            interrupter.interrupt();
        }
        let done = worker.join();
        interrupter.withdraw();
        signals.map(|()| done.unwrap_or_else(|payload| panic::resume_unwind(payload)))
    })
}
