//! Command buffers: filling them, submitting them, and learning how they ended.
//!
//! Work keeps its order without barriers: a serial encoder orders its own dispatches, and Metal
//! tracks the buffers' hazards from one encoder to the next.

use std::collections::VecDeque;
use std::ops::Range;

use objc2::rc::autoreleasepool;
use objc2::runtime::ProtocolObject;
use objc2_metal::{
    MTLBlitCommandEncoder, MTLCommandBuffer, MTLCommandBufferError, MTLCommandBufferStatus,
    MTLCommandEncoder, MTLCommandQueue, MTLComputeCommandEncoder, MTLDevice,
};

use super::Object;
use crate::{Error, ErrorKind};

/// Few enough that the GPU starts while the host is still encoding.
const COMMANDS_PER_BUFFER: usize = 32;
/// Below the 64 unfinished command buffers at which a queue blocks.
const MAX_SUBMITTED: usize = 32;

pub(super) struct Commands {
    queue: Object<dyn MTLCommandQueue>,
    /// The command buffer being filled, how many commands it has, and its unfinished encoder.
    open: Option<Object<dyn MTLCommandBuffer>>,
    count: usize,
    encoder: Option<Object<dyn MTLComputeCommandEncoder>>,
    /// Oldest first.
    submitted: VecDeque<Object<dyn MTLCommandBuffer>>,
    /// While timing: when the GPU ran each command buffer that has ended, in seconds.
    times: Option<Vec<Range<f64>>>,
}

impl Commands {
    pub fn new(device: &ProtocolObject<dyn MTLDevice>) -> Result<Self, Error> {
        let queue = device.newCommandQueue().ok_or_else(|| not_made("command queue"))?;
        let (open, count, encoder, submitted, times) = Default::default();
        Ok(Self { queue, open, count, encoder, submitted, times })
    }

    /// Adds one dispatch. The encoder still has the arguments of the one before.
    pub fn compute(
        &mut self,
        encode: impl FnOnce(&ProtocolObject<dyn MTLComputeCommandEncoder>),
    ) -> Result<(), Error> {
        autoreleasepool(|_| {
            let buffer = self.buffer_with_room()?;
            let encoder = self.encoder.take().or_else(|| buffer.computeCommandEncoder());
            encode(self.encoder.insert(encoder.ok_or_else(|| not_made("compute encoder"))?));
            Ok(())
        })
    }

    /// Adds one copy.
    pub fn blit(
        &mut self,
        encode: impl FnOnce(&ProtocolObject<dyn MTLBlitCommandEncoder>),
    ) -> Result<(), Error> {
        autoreleasepool(|_| {
            let buffer = self.buffer_with_room()?;
            self.end_encoder();
            let encoder = buffer.blitCommandEncoder().ok_or_else(|| not_made("blit encoder"))?;
            encode(&encoder);
            encoder.endEncoding();
            Ok(())
        })
    }

    /// Waits for all the work so far, even after a failure, and reports the first.
    pub fn finish(&mut self) -> Result<(), Error> {
        autoreleasepool(|_| {
            self.submit();
            self.wait_until_left(0)
        })
    }

    /// Waits for earlier work, and keeps the times of what follows.
    pub fn start_timing(&mut self) -> Result<(), Error> {
        self.finish()?;
        self.times = Some(Vec::new());
        Ok(())
    }

    /// Submits the work so far, and says how many command buffers have been timed, or will be.
    pub fn mark(&mut self) -> usize {
        autoreleasepool(|_| self.submit());
        self.times.as_ref().map_or(0, Vec::len) + self.submitted.len()
    }

    /// When each command buffer since [`start_timing`](Self::start_timing) ran.
    pub fn stop_timing(&mut self) -> Result<Vec<Range<f64>>, Error> {
        let finished = self.finish();
        let times = self.times.take().unwrap_or_default();
        finished.map(|()| times)
    }

    fn buffer_with_room(&mut self) -> Result<Object<dyn MTLCommandBuffer>, Error> {
        if self.count == COMMANDS_PER_BUFFER {
            self.submit();
        }
        self.wait_until_left(MAX_SUBMITTED)?;
        // This kind of command buffer retains the buffers and pipelines that its commands use.
        let buffer = self.open.take().or_else(|| self.queue.commandBuffer());
        let buffer = buffer.ok_or_else(|| not_made("command buffer"))?;
        self.count += 1;
        Ok(self.open.insert(buffer).clone())
    }

    fn end_encoder(&mut self) {
        if let Some(encoder) = self.encoder.take() {
            encoder.endEncoding();
        }
    }

    fn submit(&mut self) {
        self.end_encoder();
        if let Some(buffer) = self.open.take() {
            buffer.commit();
            self.submitted.push_back(buffer);
        }
        self.count = 0;
    }

    fn wait_until_left(&mut self, left: usize) -> Result<(), Error> {
        let mut result = Ok(());
        for buffer in self.submitted.drain(..self.submitted.len().saturating_sub(left)) {
            buffer.waitUntilCompleted();
            if let Some(times) = &mut self.times {
                times.push(buffer.GPUStartTime()..buffer.GPUEndTime());
            }
            result = result.and(outcome(&buffer));
        }
        result
    }
}

impl Drop for Commands {
    fn drop(&mut self) {
        // Metal aborts if an encoder is released before it is ended.
        let _ = self.finish();
    }
}

fn outcome(buffer: &ProtocolObject<dyn MTLCommandBuffer>) -> Result<(), Error> {
    if buffer.status() == MTLCommandBufferStatus::Completed {
        return Ok(());
    }
    let Some(error) = buffer.error() else {
        return Err(Error::new(ErrorKind::Fault, "the GPU failed, and Metal gives no reason"));
    };
    let kind = match MTLCommandBufferError(error.code() as usize) {
        MTLCommandBufferError::OutOfMemory => ErrorKind::OutOfMemory,
        MTLCommandBufferError::Timeout
        | MTLCommandBufferError::AccessRevoked
        | MTLCommandBufferError::NotPermitted => ErrorKind::Unavailable,
        _ => ErrorKind::Fault,
    };
    Err(Error::new(kind, error.localizedDescription().to_string()))
}

fn not_made(what: &str) -> Error {
    Error::new(ErrorKind::Unavailable, format!("Metal could not make a {what}"))
}
