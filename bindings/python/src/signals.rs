//! Answering Ctrl-C during a call.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{panic, thread};

use pyo3::prelude::*;
use tosac_runtime::Interrupter;

use crate::error;

const POLL: Duration = Duration::from_millis(20);
/// As much as a main thread usually has.
const STACK_BYTES: usize = 8 << 20;

/// The thread that made a call, whose own Python code should run there. By default it is this one.
#[derive(Default)]
pub struct Caller(Option<Sender<Box<dyn FnOnce() + Send>>>);

impl Caller {
    /// Waits for it to do `job`, unless it has been interrupted.
    pub fn run<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let Some(jobs) = &self.0 else { return Some(job()) };
        let (answer, answered) = mpsc::channel();
        jobs.send(Box::new(move || drop(answer.send(job())))).ok()?;
        answered.recv().ok()
    }
}

/// Does the work on another thread, so that this one can run Python's signal handlers. If one
/// raises, the work is interrupted and waited for.
pub fn heeding<T: Send>(
    interrupter: &Interrupter,
    work: impl FnOnce(&Caller) -> T + Send,
) -> PyResult<T> {
    thread::scope(|scope| {
        let (sender, jobs) = mpsc::channel();
        let work = move || work(&Caller(Some(sender)));
        let worker = thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, work)
            .map_err(|why| error::new("out_of_memory", format!("cannot start a thread: {why}")))?;
        let mut signals = Ok(());
        while signals.is_ok() {
            match jobs.recv_timeout(POLL) {
                Ok(job) => job(),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            signals = Python::attach(|py| py.check_signals());
        }
        drop(jobs);
        if signals.is_err() {
            interrupter.interrupt();
        }
        let done = worker.join();
        interrupter.withdraw();
        signals.map(|()| done.unwrap_or_else(|payload| panic::resume_unwind(payload)))
    })
}
