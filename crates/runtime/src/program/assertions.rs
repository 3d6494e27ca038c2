//! The end of a call: its results, unless one of the program's assertions failed.

use super::Program;
use crate::device::Span;
use crate::execute::Watcher;
use crate::{Error, ErrorKind};

const NONE_FAILED: [u8; 4] = [0; 4];

impl Program {
    /// Waits for the work so far, if the program has assertions.
    pub(super) fn check_assertions(&mut self) -> Result<(), Error> {
        self.manifest.failure_variable().map_or(Ok(()), |_| self.read_results(&mut Vec::new()))
    }

    /// Waits for the work so far, and fills each vector from its span.
    pub(super) fn read_results(&mut self, results: &mut Vec<(Span, Vec<u8>)>) -> Result<(), Error> {
        let Some(variable) = self.manifest.failure_variable() else {
            return self.queue.read_outputs(results);
        };
        // With the others, it costs no wait of its own.
        results.push((self.plan.state[variable], NONE_FAILED.into()));
        self.queue.read_outputs(results)?;
        let (span, number) = results.pop().expect("it was pushed above");
        let number = u32::from_le_bytes(number.try_into().expect("its length has not changed"));
        let Some(index) = number.checked_sub(1) else { return Ok(()) };
        self.queue.write(span, &NONE_FAILED)?;
        Err(match self.manifest.state[variable].assertions.get(index as usize) {
            Some(message) => Error::new(ErrorKind::Tensor, message),
            None => Error::new(ErrorKind::Bundle, format!("there is no assertion {number}")),
        })
    }

    /// Queues one call. If it is cut short, what its assertions found must not fail the next.
    pub(super) fn call(&mut self, watcher: Option<Watcher>) -> Result<(), Error> {
        let queued = self.plan.call(&mut *self.queue, watcher);
        if let (Err(error), Some(variable)) = (&queued, self.manifest.failure_variable())
            && error.kind() == ErrorKind::Interrupted
        {
            self.queue.write(self.plan.state[variable], &NONE_FAILED)?;
        }
        queued
    }
}
