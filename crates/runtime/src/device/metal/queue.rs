//! A bundle loaded on a Metal GPU: its buffers, and the commands that use them.

use std::collections::BTreeMap;
use std::ptr::{self, NonNull};
use std::time::Duration;

use objc2::rc::autoreleasepool;
use objc2_metal::{
    MTLBlitCommandEncoder, MTLBuffer, MTLComputeCommandEncoder, MTLDevice, MTLResourceOptions,
    MTLSize,
};

use super::Object;
use super::commands::Commands;
use super::pipeline::Pipeline;
use crate::device::{Call, Queue, Span};
use crate::{Error, ErrorKind};

pub(super) struct MetalQueue {
    commands: Commands,
    device: Object<dyn MTLDevice>,
    pipelines: Vec<Pipeline>,
    /// In memory that the CPU shares, and may touch whenever the GPU has no work.
    buffers: BTreeMap<u64, Object<dyn MTLBuffer>>,
    last_handle: u64,
}

// SAFETY: buffers, command buffers and encoders may be used from any thread, by one at a time.
// Nothing outside the queue holds these.
unsafe impl Send for MetalQueue {}

impl MetalQueue {
    pub fn new(device: Object<dyn MTLDevice>, pipelines: Vec<Pipeline>) -> Result<Self, Error> {
        let commands = Commands::new(&device)?;
        Ok(Self { commands, device, pipelines, buffers: BTreeMap::new(), last_handle: 0 })
    }

    /// Waits for the GPU, and gives the CPU's address of the first `bytes` of a span.
    fn on_host(&mut self, span: Span, bytes: usize) -> Result<*mut u8, Error> {
        self.commands.finish()?;
        let buffer = &self.buffers[&span.buffer];
        assert!(span.offset as usize + bytes <= buffer.length(), "a span lies in its buffer");
        // `contents` may autorelease the buffer, which would then outlive `free`.
        let start = autoreleasepool(|_| buffer.contents());
        Ok(start.as_ptr().cast::<u8>().wrapping_add(span.offset as usize))
    }
}

impl Queue for MetalQueue {
    fn alloc(&mut self, bytes: u64) -> Result<u64, Error> {
        // Metal makes no empty buffer, and checks that one can hold an element of its argument.
        let length = bytes.max(16) as usize;
        let shared = MTLResourceOptions::StorageModeShared;
        let buffer = (length <= self.device.maxBufferLength())
            .then(|| autoreleasepool(|_| self.device.newBufferWithLength_options(length, shared)));
        let buffer = buffer.flatten().ok_or_else(|| {
            Error::new(ErrorKind::OutOfMemory, format!("allocating {bytes} bytes: out of memory"))
        })?;
        self.last_handle += 1;
        self.buffers.insert(self.last_handle, buffer);
        Ok(self.last_handle)
    }

    fn free(&mut self, buffer: u64) -> Result<(), Error> {
        self.commands.finish()?;
        autoreleasepool(|_| drop(self.buffers.remove(&buffer)));
        Ok(())
    }

    fn write(&mut self, to: Span, data: &[u8]) -> Result<(), Error> {
        let to = self.on_host(to, data.len())?;
        // SAFETY: the buffer has this many bytes there, and the GPU is not using it.
        unsafe { ptr::copy_nonoverlapping(data.as_ptr(), to, data.len()) };
        Ok(())
    }

    fn read(&mut self, from: Span, data: &mut [u8]) -> Result<(), Error> {
        let from = self.on_host(from, data.len())?;
        // SAFETY: as in `write`. A new buffer is filled with zeros, so every byte has a value.
        unsafe { ptr::copy_nonoverlapping(from, data.as_mut_ptr(), data.len()) };
        Ok(())
    }

    fn copy(&mut self, from: Span, to: Span) -> Result<(), Error> {
        let bytes = from.bytes as usize;
        if bytes == 0 {
            return Ok(());
        }
        // On macOS a blit is only promised to work in units of four bytes.
        if ![from.offset, to.offset, from.bytes].iter().all(|n| n.is_multiple_of(4)) {
            let (from, to) = (self.on_host(from, bytes)?, self.on_host(to, bytes)?);
            // SAFETY: both buffers have this many bytes there, and the GPU is not using them.
            unsafe { ptr::copy(from, to, bytes) };
            return Ok(());
        }
        let (source, target) = (&self.buffers[&from.buffer], &self.buffers[&to.buffer]);
        // SAFETY: the bundle's checks keep the ranges apart and inside their buffers, which the
        // command buffer retains.
        self.commands.blit(|encoder| unsafe {
            encoder.copyFromBuffer_sourceOffset_toBuffer_destinationOffset_size(
                source,
                from.offset as usize,
                target,
                to.offset as usize,
                bytes,
            );
        })
    }

    fn launch(
        &mut self,
        kernel: usize,
        grid: [u32; 3],
        operands: &[Span],
        parameters: &[i32],
    ) -> Result<(), Error> {
        let pipeline = &self.pipelines[kernel];
        self.commands.compute(|encoder| {
            encoder.setComputePipelineState(&pipeline.state);
            for (index, span) in operands.iter().enumerate() {
                // An empty operand may lie at the very end of its buffer, where none can be bound.
                let offset = if span.bytes == 0 { 0 } else { span.offset as usize };
                let buffer = &self.buffers[&span.buffer];
                // SAFETY: the index was checked with the pipeline, and the offset with the bundle.
                // The command buffer retains the buffer.
                unsafe { encoder.setBuffer_offset_atIndex(Some(buffer), offset, index) };
            }
            if !parameters.is_empty() {
                let (start, bytes) = (NonNull::from(parameters).cast(), size_of_val(parameters));
                // SAFETY: the bytes are copied now. Length and index were checked with the pipeline.
                unsafe { encoder.setBytes_length_atIndex(start, bytes, operands.len()) };
            }
            // SAFETY: index 0 always exists. A length of 0 undoes that of the dispatch before.
            unsafe { encoder.setThreadgroupMemoryLength_atIndex(pipeline.threadgroup_bytes, 0) };
            encoder.dispatchThreadgroups_threadsPerThreadgroup(size(grid), size(pipeline.threads));
        })
    }

    fn finish(&mut self) -> Result<(), Error> {
        self.commands.finish()
    }

    fn time(&mut self, runs: usize, call: Call) -> Result<Vec<Duration>, Error> {
        // Metal times whole command buffers, so each call has its own.
        self.commands.start_timing()?;
        let marks: Result<Vec<usize>, Error> =
            (0..runs).map(|_| call(self).map(|()| self.commands.mark())).collect();
        let times = self.commands.stop_timing();
        let (marks, times) = (marks?, times?);

        // As on a stream, a call's time runs from the end of the call before it to its own.
        let start = times.first().map_or(0.0, |first| first.start);
        let durations = marks.into_iter().scan(start, |before, mark| {
            let end = times[..mark].last().map_or(*before, |last| last.end.max(*before));
            let seconds = end - std::mem::replace(before, end);
            Some(Duration::try_from_secs_f64(seconds).unwrap_or_default())
        });
        Ok(durations.collect())
    }
}

fn size(xyz: [u32; 3]) -> MTLSize {
    let [width, height, depth] = xyz.map(|n| n as usize);
    MTLSize { width, height, depth }
}
