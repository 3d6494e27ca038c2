//! The rounds of a loop. The host may queue one before it has heard of the one before.

use std::env;

use super::{Call, Watch};
use crate::device::{Queue, Span};
use crate::manifest::{Condition, LoopKind, Step};
use crate::program::zeros;
use crate::{Error, ErrorKind};

/// Running ahead wastes a round at the end, which a short loop would not win back.
const ROUNDS_IN_STEP: u64 = 4;

/// From which round on the loops on this queue run ahead, if they do.
pub fn first_round_ahead(queue: &dyn Queue) -> Option<u64> {
    match env::var("TOSAC_RUN_AHEAD").as_deref() {
        Ok("0") => None,
        Ok("always") => Some(0),
        _ => queue.reads_ahead().then_some(ROUNDS_IN_STEP),
    }
}

struct Loop<'a, 'w> {
    counter: Option<usize>,
    before: &'a [Step],
    condition: &'a Condition,
    body: &'a [Step],
    watch: Option<Watch<'w>>,
    first_ahead: Option<u64>,
    /// How many rounds have been queued.
    queued: u64,
}

/// What the host learns between two rounds.
struct Report {
    /// The condition, if the host decides it.
    holds: Option<bool>,
    /// Whether the next round is to be queued first.
    is_put_off: bool,
    /// The watched outputs and then the flag, as far as there are such.
    parts: Parts,
}

enum Parts {
    Read(Vec<Vec<u8>>),
    InSlot(usize),
}

impl Call<'_> {
    pub(super) fn repeat(&mut self, step: &Step, watch: Option<Watch>) -> Result<(), Error> {
        let Step::While { counter, before, condition, body, kind } = step else {
            unreachable!("only a loop is repeated")
        };
        let may_run_ahead = match condition {
            Condition::Flag(_) => *kind == LoopKind::RunsAhead,
            Condition::NotNegative(_) => {
                watch.is_some() && !Step::all(before).chain(Step::all(body)).any(Step::waits)
            }
        };
        let first_ahead = self.plan.first_round_ahead.filter(|_| may_run_ahead);
        let counter = *counter;
        let mut it = Loop { counter, before, condition, body, watch, first_ahead, queued: 0 };
        self.rounds(&mut it).map_err(|error| match error.kind() {
            ErrorKind::Interrupted => {
                let message = format!("interrupted after {} rounds of a loop", it.queued);
                Error::new(ErrorKind::Interrupted, message)
            }
            _ => error,
        })
    }

    fn rounds(&mut self, it: &mut Loop) -> Result<(), Error> {
        let mut report = self.test(it)?;
        loop {
            let done = it.queued;
            let ahead = report.is_put_off.then(|| self.round(it)).transpose()?;
            let mut parts = match report.parts {
                Parts::Read(parts) => parts,
                Parts::InSlot(slot) => self.queue.finish_read(slot).map_err(in_condition)?,
            };
            let holds = report.holds.unwrap_or_else(|| parts.pop().is_some_and(|flag| flag != [0]));
            let goes_on = match &mut it.watch {
                Some(watch) if done > 0 => watch.tell(done, parts)?.is_continue(),
                _ => true,
            };
            if !holds {
                // A round that was queued ahead has changed nothing, and does not count.
                self.count(it, done);
            }
            if !holds || !goes_on {
                return Ok(());
            }
            report = ahead.map_or_else(|| self.round(it), Ok)?;
        }
    }

    /// Queues a round, and the test that follows it.
    fn round(&mut self, it: &mut Loop) -> Result<Report, Error> {
        self.queue.start_round()?;
        self.steps(it.body)?;
        it.queued += 1;
        self.test(it)
    }

    fn test(&mut self, it: &Loop) -> Result<Report, Error> {
        self.plan.interrupter.check()?;
        self.count(it, it.queued);
        self.steps(it.before)?;
        let mut spans = Vec::new();
        if let Some(watch) = it.watch.as_ref().filter(|_| it.queued > 0) {
            watch.early.iter().try_for_each(|step| self.step(step))?;
            spans = watch.spans(self.plan);
        }
        let holds = match it.condition {
            Condition::NotNegative(size) => Some(self.value(size)? >= 0),
            Condition::Flag(flag) => {
                spans.push(self.plan.span(flag, 1));
                None
            }
        };
        let is_put_off =
            holds != Some(false) && it.first_ahead.is_some_and(|first| it.queued >= first);
        // The read before this one may still be in the other slot.
        let slot = (it.queued % 2) as usize;
        let parts = match is_put_off && !spans.is_empty() && self.queue.start_read(slot, &spans)? {
            true => Parts::InSlot(slot),
            false => Parts::Read(self.read_now(&spans).map_err(in_condition)?),
        };
        Ok(Report { holds, is_put_off, parts })
    }

    fn count(&mut self, it: &Loop, rounds: u64) {
        self.values.registers.extend(it.counter.map(|register| (register, rounds as i64)));
    }

    fn read_now(&mut self, spans: &[Span]) -> Result<Vec<Vec<u8>>, Error> {
        let parts = spans.iter().map(|&span| Ok((span, zeros(span.bytes)?)));
        let mut parts: Vec<_> = parts.collect::<Result<_, Error>>()?;
        match &mut parts[..] {
            [] => {}
            [(span, data)] => self.queue.read(*span, data)?,
            several => self.queue.read_outputs(several)?,
        }
        Ok(parts.into_iter().map(|(_, data)| data).collect())
    }
}

fn in_condition(error: Error) -> Error {
    error.context("reading a condition")
}
