//! One program's work on the device's queue: what is in flight, and what can be run again.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use ash::vk;

use super::command::{Batch, Command};
use super::failed;
use super::gpu::Gpu;
use super::segment::Segment;
use super::timer::Timer;
use crate::Error;
use crate::device::recent::Recent;

const KEPT_SEGMENTS: usize = 64;
/// Keeps the host from running ever further ahead in a loop that never waits.
const MOST_IN_FLIGHT: usize = 16;

/// It waits for its work when it is dropped, so it must go before the buffers that the work uses.
pub struct Stream {
    gpu: Arc<Gpu>,
    segments: Recent<Segment>,
    /// Segments that will not run again, but may be running.
    spent: Vec<Segment>,
    timer: Option<Timer>,
    fences: Fences,
}

impl Stream {
    pub fn new(gpu: &Arc<Gpu>) -> Self {
        let fences = Fences { gpu: gpu.clone(), in_flight: VecDeque::new(), idle: Vec::new() };
        let segments = Recent::new(KEPT_SEGMENTS);
        Self { gpu: gpu.clone(), segments, spent: Vec::new(), timer: None, fences }
    }

    /// Starts the batch, from an earlier recording of the same commands if there is one.
    pub fn run(&mut self, batch: Batch) -> Result<(), Error> {
        if self.segments.promote(|segment| segment.batch.commands == batch.commands) {
            let segment = self.segments.latest().expect("it was found");
            if segment.batch.parameters != batch.parameters {
                self.fences.wait_until(0)?;
                segment.set_parameters(batch.parameters);
            }
        } else {
            self.make_room()?;
            self.spent.extend(self.segments.push(Segment::record(&self.gpu, batch)?));
        }
        let segment = self.segments.latest().expect("it was found or made");
        self.fences.submit(segment.recorded)
    }

    /// Starts a batch that is not worth keeping.
    pub fn run_once(&mut self, batch: Batch) -> Result<(), Error> {
        self.make_room()?;
        let segment = Segment::record(&self.gpu, batch)?;
        let recorded = segment.recorded;
        self.spent.push(segment);
        self.fences.submit(recorded)
    }

    pub fn wait(&mut self) -> Result<(), Error> {
        self.fences.wait_until(0)?;
        self.spent.clear();
        self.gpu.check()
    }

    /// Waits, and drops the recordings that have a stale command.
    pub fn forget(&mut self, is_stale: impl Fn(&Command) -> bool) -> Result<(), Error> {
        self.wait()?;
        self.segments.retain(|segment| !segment.batch.commands.iter().any(&is_stale));
        Ok(())
    }

    /// Has the device note when the work so far is done. Mark 0 comes first, after a wait.
    pub fn mark(&mut self, index: usize) -> Result<(), Error> {
        let timer = match &mut self.timer {
            Some(timer) => timer,
            none => none.insert(Timer::new(&self.gpu)?),
        };
        self.fences.submit(timer.mark(index))
    }

    /// Waits, and gives the times between the first `count` marks.
    pub fn intervals(&mut self, count: usize) -> Result<Vec<Duration>, Error> {
        self.wait()?;
        self.timer.as_ref().map_or(Ok(Vec::new()), |timer| timer.intervals(count))
    }

    fn make_room(&mut self) -> Result<(), Error> {
        if self.spent.len() < MOST_IN_FLIGHT { Ok(()) } else { self.wait() }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // If this fails the device is lost, and does no more work.
        let _ = self.fences.wait_until(0);
    }
}

struct Fences {
    gpu: Arc<Gpu>,
    /// The oldest is first.
    in_flight: VecDeque<vk::Fence>,
    idle: Vec<vk::Fence>,
}

impl Fences {
    fn submit(&mut self, commands: vk::CommandBuffer) -> Result<(), Error> {
        self.wait_until(MOST_IN_FLIGHT - 1)?;
        let (device, failed) = (&self.gpu.device, failed("starting work"));
        if self.idle.is_empty() {
            // SAFETY: the device is valid.
            self.idle
                .push(unsafe { device.create_fence(&Default::default(), None) }.map_err(&failed)?);
        }
        let fence = self.idle[self.idle.len() - 1];
        // SAFETY: the fence is idle. The stream keeps the commands until it has waited for them.
        unsafe {
            device.reset_fences(&[fence]).map_err(&failed)?;
            self.gpu.submit(commands, fence)?;
        }
        self.in_flight.extend(self.idle.pop());
        Ok(())
    }

    /// Waits until at most `left` submissions are in flight.
    fn wait_until(&mut self, left: usize) -> Result<(), Error> {
        while self.in_flight.len() > left {
            // SAFETY: the fence was submitted.
            let done =
                unsafe { self.gpu.device.wait_for_fences(&[self.in_flight[0]], true, u64::MAX) };
            done.map_err(failed("waiting for the device"))?;
            self.idle.extend(self.in_flight.pop_front());
        }
        Ok(())
    }
}

impl Drop for Fences {
    fn drop(&mut self) {
        for &fence in self.idle.iter().chain(&self.in_flight) {
            // SAFETY: the stream has waited for it.
            unsafe { self.gpu.device.destroy_fence(fence, None) };
        }
    }
}
