//! A bundle loaded on a CUDA or HIP stream. Its work gathers in a run until the host needs it done.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::driver::{DeviceCopy, Driver};
use super::pool::Pool;
use super::replay::Replayer;
use super::rtc::Image;
use super::run::Run;
use super::stream::{Event, Stream};
use super::strided;
use crate::device::tensor_map::FixedMap;
use crate::device::{Call, Direction, Lease, Queue, Span, Streams};
use crate::layout::Layout;
use crate::manifest::Kernel;
use crate::program::cannot_capture;
use crate::{Bundle, Error, ErrorKind};

/// Bounds a graph, and the time for which the GPU idles while the host gathers commands.
const MOST_COMMANDS: usize = 1024;
/// A loop that never waits is cut between rounds once it has this many, so its pieces are alike.
const LOOP_COMMANDS: usize = 256;
/// How far such a loop may run ahead of the GPU. An interrupt leaves that much work behind.
const MOST_AHEAD: usize = 4096;

/// Loads each code file that holds a kernel. `compile` is given its name and its contents.
pub fn load<D: Driver>(
    gpu: &Arc<D>,
    bundle: &Bundle,
    compile: impl Fn(&str, &[u8]) -> Result<Image, Error>,
) -> Result<Box<dyn Queue>, Error> {
    let mut stream = Stream::new(gpu.clone())?;
    let mut modules = BTreeMap::new();
    for kernel in &bundle.manifest().kernels {
        check_shared_memory(kernel, gpu.max_shared_bytes())?;
        let file = &kernel.file;
        if !modules.contains_key(file) {
            let image = compile(file, &bundle.code()[file]);
            let module = image.and_then(|image| stream.load_module(image));
            modules.insert(file, module.map_err(|error| error.context(file))?);
        }
        stream
            .add_kernel(modules[file], kernel)
            .map_err(|error| error.context(format!("{file}: kernel {}", kernel.name)))?;
    }
    let replayer = Replayer::new(&**gpu);
    Ok(Box::new(StreamQueue {
        replayer,
        stream,
        run: Run::default(),
        tensor_maps: vec![Vec::new(); bundle.manifest().kernels.len()],
        ahead: 0,
        expects_same_addresses: false,
        events: Vec::new(),
        strided_copy: None,
        pool: Pool::new(),
    }))
}

/// An old bundle may need all that its own architecture has, and a newer GPU may have less.
fn check_shared_memory(kernel: &Kernel, limit: u32) -> Result<(), Error> {
    let Kernel { name, shared_bytes: needed, .. } = kernel;
    if *needed <= limit {
        return Ok(());
    }
    let message = format!(
        "kernel {name} needs {needed} bytes of shared memory, and this GPU has {limit}; \
         compile the program again, on this GPU or with its --arch"
    );
    Err(Error::new(ErrorKind::Unavailable, message))
}

struct StreamQueue<D: Driver> {
    /// `None` without graphs. It is first, so that they are dropped before their stream.
    replayer: Option<Replayer<D>>,
    stream: Stream<D>,
    /// What the driver has not been given yet.
    run: Run,
    /// For each kernel.
    tensor_maps: Vec<Vec<FixedMap>>,
    /// The commands that this call has started since it last waited.
    ahead: usize,
    expects_same_addresses: bool,
    /// Kept from one timing to the next.
    events: Vec<Event>,
    /// That kernel's number, once a call has needed it.
    strided_copy: Option<usize>,
    pool: Pool<D>,
}

impl<D: Driver> StreamQueue<D> {
    fn start_run(&mut self) -> Result<(), Error> {
        self.start_run_as(!self.stream.is_capturing())
    }

    fn start_run_as(&mut self, may_be_graph: bool) -> Result<(), Error> {
        let started = match self.replayer.as_mut().filter(|_| may_be_graph) {
            Some(replayer) => replayer.start(&mut self.stream, &self.run),
            None => self.stream.start(&self.run),
        };
        self.ahead += self.run.len();
        self.run.clear();
        started
    }

    /// Adds a command with `add`. One that reaches a caller's memory stays out of graphs: the address
    /// changes from call to call, and even the same one may be of another allocation.
    fn command(&mut self, is_borrowed: bool, add: impl FnOnce(&mut Run)) -> Result<(), Error> {
        if is_borrowed {
            self.start_run()?;
            add(&mut self.run);
            return self.start_run_as(false);
        }
        add(&mut self.run);
        // Without graphs, nothing is gained by holding a command back.
        let is_full = self.replayer.is_none() || self.run.len() >= MOST_COMMANDS;
        if is_full { self.start_run() } else { Ok(()) }
    }
}

impl<D: Driver> Queue for StreamQueue<D> {
    fn alloc(&mut self, bytes: u64) -> Result<u64, Error> {
        if self.stream.is_capturing() {
            return Err(cannot_capture("it must allocate; make the same call once beforehand"));
        }
        self.stream.alloc(bytes).map_err(|error| error.context(format!("allocating {bytes} bytes")))
    }

    fn free(&mut self, buffer: u64) -> Result<(), Error> {
        // It goes with the stream instead.
        if self.stream.is_captured(buffer) {
            return Ok(());
        }
        self.submit()?;
        // The address may be handed out again, but a graph is tied to the allocation behind it.
        if let Some(replayer) = &mut self.replayer {
            replayer.clear();
        }
        self.stream.free(buffer)
    }

    fn write(&mut self, to: Span, data: &[u8]) -> Result<(), Error> {
        self.submit()?;
        self.stream.write(to.address(), data)
    }

    fn read(&mut self, from: Span, data: &mut [u8]) -> Result<(), Error> {
        self.submit()?;
        self.stream.read(&mut [(from.address(), data)])
    }

    fn read_outputs(&mut self, outputs: &mut [(Span, Vec<u8>)]) -> Result<(), Error> {
        self.submit()?;
        let parts = outputs.iter_mut().map(|(span, data)| (span.address(), &mut data[..]));
        self.stream.read(&mut parts.collect::<Vec<_>>())
    }

    fn reads_ahead(&self) -> bool {
        true
    }

    fn start_read(&mut self, slot: usize, spans: &[Span]) -> Result<bool, Error> {
        self.submit()?;
        let parts: Vec<_> = spans.iter().map(|it| (it.address(), it.bytes as usize)).collect();
        self.stream.start_read(slot, &parts)
    }

    fn finish_read(&mut self, slot: usize) -> Result<Vec<Vec<u8>>, Error> {
        self.stream.finish_read(slot)
    }

    fn copy(&mut self, from: Span, to: Span) -> Result<(), Error> {
        if from.bytes == 0 {
            return Ok(());
        }
        let copy =
            DeviceCopy { from: from.address(), to: to.address(), bytes: from.bytes as usize };
        self.command(from.is_borrowed || to.is_borrowed, |run| run.copy(copy))
    }

    fn specialize(&mut self, index: usize, fixed: &Kernel, _: &[i32]) -> Result<(), Error> {
        FixedMap::all(fixed).map(|maps| self.tensor_maps[index] = maps)
    }

    fn launch(
        &mut self,
        kernel: usize,
        grid: [u32; 3],
        operands: &[Span],
        parameters: &[i32],
    ) -> Result<(), Error> {
        let encode = |map: &FixedMap| self.stream.gpu().encode(map, map.span(operands).address());
        let maps: Vec<_> = self.tensor_maps[kernel].iter().map(encode).collect::<Result<_, _>>()?;
        let addresses = operands.iter().map(|span| span.address());
        // To CUDA's graphs, a kernel's argument is a mere number. Only a copy is tied to an allocation.
        let is_borrowed =
            !self.expects_same_addresses && operands.iter().any(|span| span.is_borrowed);
        self.command(is_borrowed, |run| {
            run.launch(kernel, grid, &maps, addresses, parameters);
        })
    }

    fn processors(&self) -> Option<u32> {
        self.stream.gpu().processors()
    }

    fn streams(&mut self) -> Option<&mut dyn Streams> {
        Some(self)
    }

    fn graph_launches(&self) -> u64 {
        self.replayer.as_ref().map_or(0, |replayer| replayer.launches)
    }

    fn start_round(&mut self) -> Result<(), Error> {
        if self.run.len() >= LOOP_COMMANDS {
            self.start_run()?;
        }
        if self.ahead >= MOST_AHEAD && !self.stream.is_capturing() { self.finish() } else { Ok(()) }
    }

    fn submit(&mut self) -> Result<(), Error> {
        let started = self.start_run();
        self.ahead = 0;
        started
    }

    fn finish(&mut self) -> Result<(), Error> {
        self.submit()?;
        self.stream.synchronize()
    }

    fn time(&mut self, runs: usize, call: Call) -> Result<Vec<Duration>, Error> {
        // One event ends a call and starts the next, and all exist before the first.
        while self.events.len() <= runs {
            self.events.push(self.stream.event()?);
        }
        self.stream.record(self.events[0])?;
        for run in 0..runs {
            call(self)?;
            self.stream.record(self.events[run + 1])?;
        }
        self.stream.synchronize()?;
        self.events[..=runs].windows(2).map(|pair| self.stream.elapsed(pair[0], pair[1])).collect()
    }
}

impl<D: Driver> Streams for StreamQueue<D> {
    unsafe fn enter(&mut self, stream: usize) -> Result<bool, Error> {
        // SAFETY: the caller vouches for it.
        unsafe { self.stream.enter(stream) }?;
        Ok(self.stream.is_capturing())
    }

    fn leave(&mut self) -> Result<(), Error> {
        self.submit().and(self.stream.leave())
    }

    fn expect_same_addresses(&mut self) {
        self.expects_same_addresses = true;
    }

    fn load_strided_copy(&mut self) -> Result<(), Error> {
        if self.strided_copy.is_some() {
            return Ok(());
        }
        if self.stream.is_capturing() {
            return Err(cannot_capture(
                "it must load a kernel; make the same call once beforehand",
            ));
        }
        let image = self.stream.gpu().strided_copy()?;
        let module = self.stream.load_module(image)?;
        self.strided_copy = Some(self.stream.add_kernel(module, &strided::kernel())?);
        Ok(())
    }

    fn copy_strided(
        &mut self,
        dense: Span,
        strided: &Layout,
        direction: Direction,
        is_bool: bool,
    ) -> Result<(), Error> {
        let kernel = self.strided_copy.expect("it was loaded before the call began");
        let (grid, words) = strided::launch(dense.address(), strided, direction, is_bool);
        self.command(true, |run| run.launch(kernel, grid, &[], words.into_iter(), &[]))
    }

    fn lease(&mut self, sizes: &[u64]) -> Result<Vec<Box<dyn Lease>>, Error> {
        self.pool.lease(self.stream.gpu(), sizes)
    }
}
