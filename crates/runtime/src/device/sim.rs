//! The `sim` device: the PTX interpreter, or for source code the CPU itself.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tosac_sim::{Arg, Launch, Memory, Module, Swizzle, TensorMap};

#[cfg(unix)]
use super::native;
use super::tensor_map::FixedMap;
use super::{Backend, Call, Queue, Span, parse_sm};
use crate::execute::interrupted;
use crate::manifest::{Access, Binding, Kernel};
use crate::{Bundle, Error, ErrorKind, Interrupter, Profile};

pub(super) struct Sim;

impl Backend for Sim {
    fn name(&self) -> &str {
        "sim"
    }

    fn arch(&self) -> Option<&str> {
        None
    }

    fn runs(&self, target: &str, arch: &str) -> bool {
        #[cfg(unix)]
        if native::subgroup_size(target, arch).is_some() {
            return true;
        }
        target == "ptx" && parse_sm(arch).is_some()
    }

    fn load(&self, bundle: &Bundle) -> Result<Box<dyn Queue>, Error> {
        #[cfg(unix)]
        if bundle.manifest().target != "ptx" {
            return Ok(Box::new(native::NativeQueue::new(bundle)?));
        }
        let kernels = bundle.manifest().kernels.clone();
        let mut modules = BTreeMap::new();
        for Kernel { file, .. } in &kernels {
            if !modules.contains_key(file) {
                let module = Module::parse(&String::from_utf8_lossy(&bundle.code()[file]));
                modules.insert(file.clone(), module.map_err(|error| fault(error).context(file))?);
            }
        }
        let (memory, interrupter) = (Memory::new(), Interrupter::new());
        Ok(Box::new(SimQueue { memory, modules, kernels, profile: None, interrupter }))
    }
}

struct SimQueue {
    memory: Memory,
    /// By file name.
    modules: BTreeMap<String, Module>,
    kernels: Vec<Kernel>,
    /// Present while traffic is counted.
    profile: Option<Profile>,
    interrupter: Interrupter,
}

impl Queue for SimQueue {
    fn alloc(&mut self, bytes: u64) -> Result<u64, Error> {
        self.memory
            .alloc(bytes)
            .map_err(|error| Error::new(ErrorKind::OutOfMemory, error.to_string()))
    }

    fn free(&mut self, buffer: u64) -> Result<(), Error> {
        self.memory.free(buffer).map_err(fault)
    }

    fn write(&mut self, to: Span, data: &[u8]) -> Result<(), Error> {
        self.memory.write(to.address(), data).map_err(fault)
    }

    fn read(&mut self, from: Span, data: &mut [u8]) -> Result<(), Error> {
        self.memory.read(from.address(), data).map_err(fault)
    }

    fn copy(&mut self, from: Span, to: Span) -> Result<(), Error> {
        self.memory.copy(from.address(), to.address(), from.bytes).map_err(fault)?;
        if let Some(profile) = &mut self.profile {
            profile.add_copy(from.bytes);
        }
        Ok(())
    }

    fn specialize(&mut self, index: usize, fixed: &Kernel, _: &[i32]) -> Result<(), Error> {
        self.kernels[index].clone_from(fixed);
        Ok(())
    }

    fn launch(
        &mut self,
        index: usize,
        grid: [u32; 3],
        operands: &[Span],
        parameters: &[i32],
    ) -> Result<(), Error> {
        let kernel = &self.kernels[index];
        let bounded = |(&span, binding): (&Span, &Binding)| Arg::Buffer {
            address: span.address(),
            bytes: span.bytes,
            writable: binding.access == Access::Write,
        };
        let described = |map: FixedMap| {
            let span = map.span(operands);
            let map = TensorMap {
                element_bytes: map.element_bytes,
                address: span.address(),
                sizes: map.sizes.into(),
                strides: map.stride_bytes.into(),
                box_sizes: map.box_sizes.into(),
                element_strides: vec![1; 3],
                swizzle: Swizzle::Bytes128,
            };
            Arg::TensorMap { bytes: span.bytes, writable: false, map }
        };
        let mut args: Vec<Arg> = FixedMap::all(kernel)?.into_iter().map(described).collect();
        args.extend(operands.iter().zip(&kernel.bindings).map(bounded));
        args.extend(parameters.iter().map(|value| Arg::Bytes(value.to_le_bytes().into())));
        let launch = Launch {
            kernel: &kernel.name,
            grid,
            block: kernel.workgroup_size,
            dynamic_shared_bytes: kernel.shared_bytes,
            args: &args,
            profile: self.profile.is_some(),
        };
        let counted = self.modules[&kernel.file]
            .launch_until(&mut self.memory, &launch, self.interrupter.flag())
            .map_err(|error| match error.kind() {
                tosac_sim::ErrorKind::Stopped => interrupted(),
                _ => fault(error).context(&kernel.file),
            })?;
        if let Some(profile) = &mut self.profile {
            profile.add_launch(index, counted);
        }
        Ok(())
    }

    /// Few, so that persistent workgroups take several turns even in a small test.
    fn processors(&self) -> Option<u32> {
        Some(5)
    }

    fn finish(&mut self) -> Result<(), Error> {
        Ok(())
    }

    fn time(&mut self, runs: usize, call: Call) -> Result<Vec<Duration>, Error> {
        time_by_clock(self, runs, call)
    }

    fn watch(&mut self, interrupter: &Interrupter) {
        self.interrupter = interrupter.clone();
    }

    fn forget(&mut self, span: Span) -> Result<(), Error> {
        self.memory.forget(span.address(), span.bytes).map_err(fault)
    }

    fn profile(&mut self, call: Call) -> Result<Profile, Error> {
        self.profile = Some(Profile::new(&self.kernels));
        let done = call(self);
        let profile = self.profile.take().unwrap_or_default();
        done.map(|()| profile)
    }
}

pub(super) fn time_by_clock(
    queue: &mut dyn Queue,
    runs: usize,
    call: Call,
) -> Result<Vec<Duration>, Error> {
    let timed = |_| {
        let start = Instant::now();
        call(queue).map(|()| start.elapsed())
    };
    (0..runs).map(timed).collect()
}

fn fault(error: tosac_sim::Error) -> Error {
    Error::new(ErrorKind::Fault, error.to_string())
}
