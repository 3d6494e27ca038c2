//! The `sim` device for CUDA, HIP and Metal source: the text is compiled for this machine against
//! the headers in `include/`, and runs in a child process, so that a fault cannot harm the caller.

mod child;
mod compile;

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::Duration;

use child::Child;
pub(super) use compile::subgroup_size;
use tempfile::TempDir;

use super::tensor_map::FixedMap;
use super::{Call, Queue, Span, sim};
use crate::execute::interrupted;
use crate::manifest::{Access, Kernel};
use crate::tensor::reserve;
use crate::{Bundle, Error, ErrorKind, Interrupter};

/// Memory that was never written holds this, which is NaN in every float type.
const STALE: u8 = 0xff;

/// So few that a persistent workgroup has several turns.
const PROCESSORS: u32 = 3;

pub(super) struct NativeQueue {
    /// Absent before the first launch, and after one that did not end well.
    child: Option<Child>,
    program: PathBuf,
    /// It holds the program.
    _dir: TempDir,
    kernels: Vec<Kernel>,
    /// Of each kernel, with the sizes of the call.
    tensor_maps: Vec<Vec<FixedMap>>,
    buffers: BTreeMap<u64, Vec<u8>>,
    interrupter: Interrupter,
}

impl NativeQueue {
    pub fn new(bundle: &Bundle) -> Result<Self, Error> {
        let dir = tempfile::tempdir()
            .map_err(|error| Error::io("write in", &std::env::temp_dir(), error))?;
        let kernels = bundle.manifest().kernels.clone();
        let program =
            if kernels.is_empty() { PathBuf::new() } else { compile::compile(bundle, dir.path())? };
        let (buffers, interrupter) = (BTreeMap::new(), Interrupter::new());
        let tensor_maps = vec![Vec::new(); kernels.len()];
        Ok(Self { child: None, program, _dir: dir, kernels, tensor_maps, buffers, interrupter })
    }

    /// The child, or a new one. Ctrl-C in a terminal ends even one that is idle.
    fn take_child(&mut self) -> Result<Child, Error> {
        match self.child.take_if(|child| !child.has_ended()) {
            Some(child) => Ok(child),
            None => {
                Child::start(&self.program).map_err(|error| Error::io("run", &self.program, error))
            }
        }
    }

    /// Sends the kernel its buffers, and takes back those that it writes. See `include/serve.h`.
    fn exchange(
        &mut self,
        child: &Child,
        index: usize,
        groups: u32,
        operands: &[Span],
        parameters: &[i32],
    ) -> io::Result<()> {
        let (kernel, mut input) = (&self.kernels[index], BufWriter::new(child.input()));
        let numbers = |values: &[usize]| {
            values.iter().flat_map(|value| value.to_ne_bytes()).collect::<Vec<u8>>()
        };
        let writes = kernel.bindings.iter().map(|binding| binding.access == Access::Write);
        let (threads, shared) = (kernel.workgroup_size[0] as usize, kernel.shared_bytes as usize);
        input.write_all(&numbers(&[
            index,
            groups as usize,
            threads,
            shared,
            operands.len() + 1 + self.tensor_maps[index].len(),
        ]))?;
        for (&span, writes) in operands.iter().zip(writes.clone()) {
            input.write_all(&numbers(&[span.bytes as usize, writes.into()]))?;
            input.write_all(bytes(&mut self.buffers, span))?;
        }
        input.write_all(&numbers(&[size_of_val(parameters), 0]))?;
        parameters.iter().try_for_each(|value| input.write_all(&value.to_ne_bytes()))?;
        for map in &self.tensor_maps[index] {
            let place = [map.binding as u64, map.offset_bytes, map.box_sizes[1].into()];
            let words = [&place[..], &map.sizes, &map.stride_bytes].concat();
            input.write_all(&numbers(&[size_of_val(&words[..]), 0]))?;
            words.iter().try_for_each(|word| input.write_all(&word.to_ne_bytes()))?;
        }
        input.flush()?;
        for (&span, _) in operands.iter().zip(writes).filter(|(_, writes)| *writes) {
            child.read(bytes(&mut self.buffers, span), &self.interrupter)?;
        }
        child.read(&mut [0], &self.interrupter)
    }
}

fn bytes(buffers: &mut BTreeMap<u64, Vec<u8>>, span: Span) -> &mut [u8] {
    let buffer = buffers.get_mut(&span.buffer).expect("a span is of a live buffer");
    &mut buffer[span.offset as usize..][..span.bytes as usize]
}

impl Queue for NativeQueue {
    fn alloc(&mut self, bytes: u64) -> Result<u64, Error> {
        let (mut data, handle) =
            (reserve(bytes)?, self.buffers.last_key_value().map_or(1, |(last, _)| last + 1));
        data.resize(bytes as usize, STALE);
        self.buffers.insert(handle, data);
        Ok(handle)
    }

    fn free(&mut self, buffer: u64) -> Result<(), Error> {
        self.buffers.remove(&buffer);
        Ok(())
    }

    fn write(&mut self, to: Span, data: &[u8]) -> Result<(), Error> {
        bytes(&mut self.buffers, to).copy_from_slice(data);
        Ok(())
    }

    fn read(&mut self, from: Span, data: &mut [u8]) -> Result<(), Error> {
        data.copy_from_slice(bytes(&mut self.buffers, from));
        Ok(())
    }

    fn copy(&mut self, from: Span, to: Span) -> Result<(), Error> {
        let data = bytes(&mut self.buffers, from).to_vec();
        self.write(to, &data)
    }

    fn launch(
        &mut self,
        index: usize,
        grid: [u32; 3],
        operands: &[Span],
        parameters: &[i32],
    ) -> Result<(), Error> {
        if grid[1..] != [1, 1] || self.kernels[index].workgroup_size[1..] != [1, 1] {
            return Err(Error::new(
                ErrorKind::Unavailable,
                "sim runs source code in one dimension only",
            ));
        }
        let child = self.take_child()?;
        if self.exchange(&child, index, grid[0], operands, parameters).is_ok() {
            self.child = Some(child);
            return Ok(());
        }
        let why = if self.interrupter.is_set() { None } else { child.failure() };
        let Kernel { file, name, .. } = &self.kernels[index];
        Err(why.map_or_else(interrupted, |why| {
            Error::new(ErrorKind::Fault, format!("{file}: kernel {name} failed: {why}"))
        }))
    }

    fn specialize(&mut self, index: usize, fixed: &Kernel, _: &[i32]) -> Result<(), Error> {
        FixedMap::all(fixed).map(|maps| self.tensor_maps[index] = maps)
    }

    fn processors(&self) -> Option<u32> {
        Some(PROCESSORS)
    }

    fn watch(&mut self, interrupter: &Interrupter) {
        self.interrupter = interrupter.clone();
    }

    fn finish(&mut self) -> Result<(), Error> {
        Ok(())
    }

    fn time(&mut self, runs: usize, call: Call) -> Result<Vec<Duration>, Error> {
        sim::time_by_clock(self, runs, call)
    }

    fn forget(&mut self, span: Span) -> Result<(), Error> {
        bytes(&mut self.buffers, span).fill(STALE);
        Ok(())
    }
}
