//! A bundle loaded on a Vulkan device. Its work gathers in a batch until the host needs it done.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::buffer::{Buffer, Purpose};
use super::command::{Batch, Command};
use super::gpu::Gpu;
use super::memory::Memory;
use super::stream::Stream;
use super::timer::MARKS;
use super::versions::Versions;
use super::{profiles, unavailable};
use crate::device::sim::time_by_clock;
use crate::device::{Call, Queue, Span};
use crate::manifest::{BUFFER_ALIGNMENT, Kernel};
use crate::{Bundle, Error, ErrorKind};

/// Tensors pass to and from the device in pieces of this size.
const STAGING_BYTES: usize = 8 << 20;
/// Ends the batches of a loop that never waits for the device.
const MOST_COMMANDS: usize = 1024;

pub struct VulkanQueue {
    /// It is first, so that it waits for the device before the rest is dropped.
    stream: Stream,
    batch: Batch,
    /// Whether the batch has more than transfers to and from the host.
    has_work: bool,
    kernels: Vec<Versions>,
    memory: Memory,
    upload: Buffer,
    /// How much of `upload` the device may still have to read.
    staged: u64,
    download: Buffer,
    has_timestamps: bool,
    /// For when the device refuses a kernel.
    advice: Option<String>,
}

fn advised(error: Error, advice: Option<&str>) -> Error {
    match advice {
        Some(advice) if error.kind() == ErrorKind::Unavailable => {
            unavailable(format!("{error}; {advice}"))
        }
        _ => error,
    }
}

impl VulkanQueue {
    pub fn new(gpu: &Arc<Gpu>, bundle: &Bundle) -> Result<Self, Error> {
        let advice = profiles::advice(&gpu.abilities, &bundle.manifest().arch);
        let load = |kernel: &Kernel| {
            Versions::new(gpu, bundle, kernel)
                .map_err(|error| advised(error, advice.as_deref()))
                .map_err(|error| error.context(format!("{}: kernel {}", kernel.file, kernel.name)))
        };
        Ok(Self {
            stream: Stream::new(gpu),
            batch: Batch::default(),
            has_work: false,
            kernels: bundle.manifest().kernels.iter().map(load).collect::<Result<_, _>>()?,
            memory: Memory::new(gpu),
            upload: Buffer::new(gpu, STAGING_BYTES as u64, Purpose::Upload)?,
            staged: 0,
            download: Buffer::new(gpu, STAGING_BYTES as u64, Purpose::Download)?,
            has_timestamps: gpu.timestamp_bits > 0,
            advice,
        })
    }

    fn wait(&mut self) -> Result<(), Error> {
        self.submit()?;
        self.stream.wait().map(|()| self.staged = 0)
    }

    fn submit_if_full(&mut self) -> Result<(), Error> {
        if self.batch.commands.len() < MOST_COMMANDS { Ok(()) } else { self.submit() }
    }
}

impl Queue for VulkanQueue {
    fn alloc(&mut self, bytes: u64) -> Result<u64, Error> {
        self.memory.alloc(bytes)
    }

    fn free(&mut self, buffer: u64) -> Result<(), Error> {
        self.wait()?;
        self.stream.forget(|_| true).map(|()| self.memory.free(buffer))
    }

    fn write(&mut self, to: Span, data: &[u8]) -> Result<(), Error> {
        for (offset, piece) in (to.offset..).step_by(STAGING_BYTES).zip(data.chunks(STAGING_BYTES))
        {
            let bytes = piece.len() as u64;
            if self.staged + bytes > self.upload.bytes {
                self.finish()?;
            }
            self.upload.write(self.staged, piece);
            let from = self.upload.range(self.staged, bytes);
            let to = self.memory.range(Span { offset, bytes, ..to });
            self.batch.commands.push(Command::Copy { from, to });
            self.staged += bytes.next_multiple_of(BUFFER_ALIGNMENT);
            self.submit_if_full()?;
        }
        Ok(())
    }

    fn read(&mut self, from: Span, data: &mut [u8]) -> Result<(), Error> {
        for (offset, piece) in
            (from.offset..).step_by(STAGING_BYTES).zip(data.chunks_mut(STAGING_BYTES))
        {
            let bytes = piece.len() as u64;
            let from = self.memory.range(Span { offset, bytes, ..from });
            self.batch.commands.push(Command::Copy { from, to: self.download.range(0, bytes) });
            self.finish()?;
            self.download.read(piece);
        }
        Ok(())
    }

    fn copy(&mut self, from: Span, to: Span) -> Result<(), Error> {
        if from.bytes > 0 {
            let [from, to] = [from, to].map(|span| self.memory.range(span));
            self.batch.commands.push(Command::Copy { from, to });
            self.has_work = true;
        }
        self.submit_if_full()
    }

    fn specialize(&mut self, index: usize, fixed: &Kernel, values: &[i32]) -> Result<(), Error> {
        let kernel = self.kernels[index].choose(fixed);
        let evicted = kernel.and_then(|kernel| kernel.specialize(fixed.workgroup_size, values));
        let evicted = evicted.map_err(|error| advised(error, self.advice.as_deref()));
        match evicted.map_err(|error| error.context(format!("kernel {}", fixed.name)))? {
            Some(old) => {
                self.stream.forget(|it| matches!(it, Command::Launch(it) if it.pipeline == old))
            }
            None => Ok(()),
        }
    }

    fn launch(
        &mut self,
        kernel: usize,
        grid: [u32; 3],
        operands: &[Span],
        parameters: &[i32],
    ) -> Result<(), Error> {
        let kernel = self.kernels[kernel].chosen();
        kernel
            .launch(&mut self.batch, &self.memory, grid, operands, parameters)
            .map_err(|error| error.context(format!("launching {}", kernel.name)))?;
        self.has_work = true;
        self.submit_if_full()
    }

    fn submit(&mut self) -> Result<(), Error> {
        let batch = mem::take(&mut self.batch);
        if batch.commands.is_empty() {
            Ok(())
        } else if mem::take(&mut self.has_work) {
            self.stream.run(batch)
        } else {
            // Many tensors would crowd the launches out of the cache.
            self.stream.run_once(batch)
        }
    }

    fn finish(&mut self) -> Result<(), Error> {
        self.wait()?;
        // All are checked, so that no flag is left for the next call.
        let kernels = self.kernels.iter_mut().flat_map(Versions::loaded);
        kernels.map(|kernel| kernel.check_loops()).collect::<Vec<_>>().into_iter().collect()
    }

    fn time(&mut self, runs: usize, call: Call) -> Result<Vec<Duration>, Error> {
        self.finish()?;
        if !self.has_timestamps {
            return time_by_clock(self, runs, &|queue| call(queue).and_then(|()| queue.finish()));
        }
        let mut times = Vec::new();
        while times.len() < runs {
            // One mark ends a call and starts the next.
            let calls = (runs - times.len()).min(MARKS - 1);
            self.stream.mark(0)?;
            for mark in 1..=calls {
                call(self)?;
                self.stream.mark(mark)?;
            }
            times.extend(self.stream.intervals(calls + 1)?);
        }
        self.finish().map(|()| times)
    }
}
