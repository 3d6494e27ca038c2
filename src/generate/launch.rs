//! Writes the `gpu.func` of one launch of a plan.

use super::kernel::Kernel;
use super::{
    NAME, attention, contract, gemv, halo, map, memory, reduce, scan, sort, update, window,
};
use crate::error::{Error, Result};
use crate::graph::size::Size;
use crate::graph::{TensorId, Tensors};
use crate::mlir::{Builder, Memref, SIZE};
use crate::plan::in_place::Offer;
use crate::plan::{Launch, Schedule};
use crate::target::Machine;

/// A kernel's attribute that describes its schedule.
pub const SCHEDULE: &str = "tosac.schedule";

/// An argument's attribute that says that the kernel does not write it.
pub const READ_ONLY: &str = "llvm.readonly";

/// An argument's attribute that holds its type as a tensor.
pub const TENSOR_TYPE: &str = "tosac.type";

/// What the host needs to launch a kernel.
pub struct Interface {
    /// Across and down.
    pub groups: [Size; 2],
    pub threads: i64,
    /// For each argument, its type and the plan's tensor.
    pub arguments: Vec<(Memref, TensorId)>,
    pub parameters: Vec<Size>,
    /// The dynamic sizes that must not exceed the greatest i32.
    pub extremes: Vec<Size>,
}

pub fn generate(
    b: Builder,
    machine: &Machine,
    tensors: &Tensors,
    launch: &Launch,
    overwrites: &[Offer],
    constants: &[TensorId],
) -> Result<Interface> {
    let (mut k, f) = (Kernel::new(b, &launch.name, machine, tensors), &launch.function);
    k.overwritten =
        overwrites.iter().map(|it| (f.args[it.operand], f.results[it.result])).collect();
    if launch.starts_early {
        k.await_earlier_kernel();
    }
    match &launch.schedule {
        Schedule::Map(it) => map::generate(&mut k, f, it),
        Schedule::Reduce(it) => reduce::generate(&mut k, f, *it),
        Schedule::Gemv(it) => gemv::generate(&mut k, it),
        Schedule::Window(it) => window::generate(&mut k, f, *it),
        Schedule::Halo(it) => halo::generate(&mut k, f, it),
        Schedule::Contract(it) => contract::generate(&mut k, f, it),
        Schedule::Attention(it) => attention::tiled::generate(&mut k, f, it),
        Schedule::Decode(it) => attention::decode::generate(&mut k, f, it),
        Schedule::Scan(it) => scan::generate(&mut k, f, it),
        Schedule::Sort(it) => sort::generate(&mut k, f, it),
        Schedule::Update(it) => update::generate(&mut k, f, *it),
    }
    k.b.op("gpu.return").finish();

    // Tensors never overlap while both are live, and what a kernel overwrites is no other binding.
    let promises = |binding: &memory::Binding| {
        let length = binding.buffer.ty.length;
        // It would become `ld.global.nc`, for which nothing may write while the kernel runs or waits.
        let may_change =
            launch.starts_early && !binding.writes && !constants.contains(&binding.tensor);
        let mut promises = Vec::from_iter((!may_change).then(|| ("llvm.noalias", b.unit())));
        promises.extend((!binding.writes).then(|| (READ_ONLY, b.unit())));
        promises.extend((!length.is_fixed()).then(|| (SIZE, b.size_attr(length))));
        if k.machine.is_read {
            let (stem, among) = if binding.writes { ("out", &f.results) } else { ("in", &f.args) };
            let number = among.iter().position(|&id| id == binding.tensor).unwrap_or_default();
            let role = k.tensor_names.get(&binding.tensor).map(|name| name.to_string());
            // Not `input0`, which is the model's own in the host function.
            let name =
                if among.len() > 1 { format!("{stem}{number}") } else { format!("{stem}put") };
            promises.push((NAME, b.string(&role.unwrap_or(name))));
            promises.push((TENSOR_TYPE, b.type_attr(b.ty(&k.tensors[binding.tensor].ty))));
        }
        b.dictionary(&promises)
    };
    let meanings = k.parameters.iter().map(|(size, value)| {
        let name = k.argument_names.get(value).map(|name| (NAME, b.string(name)));
        b.dictionary(&[(SIZE, b.size_attr(*size))].into_iter().chain(name).collect::<Vec<_>>())
    });
    let attributes: Vec<_> = k.bindings.iter().map(promises).chain(meanings).collect();
    let types: Vec<_> = k.function.blocks()[0].args().iter().map(|arg| arg.ty()).collect();
    let (threads, groups) = k.launch;
    k.function.set_attr("function_type", b.function_type(&types, &[]));
    k.function.set_attr("arg_attrs", b.list(&attributes));
    k.function.set_attr("known_block_size", b.i32_array(&[threads as i32, 1, 1]));
    k.function.set_attr(SCHEDULE, b.string(&launch.schedule.to_string()));
    if k.extremes.iter().any(|size| size.is_at_least(1 << 31)) {
        return Err(Error::over_limit("an index of this operation does not fit 32 bits"));
    }
    if k.machine.pointer_casts && k.bindings.len() > k.machine.max_tensors {
        let (count, arch, most) = (k.bindings.len(), &k.machine.arch, k.machine.max_tensors);
        return Err(Error::over_limit(format!(
            "this operation uses {count} tensors, and {arch} allows {most}"
        )));
    }
    if !k.bindings.iter().all(|it| f.args.contains(&it.tensor) || f.results.contains(&it.tensor)) {
        return Err(Error::invalid("a kernel function may load only its arguments"));
    }
    Ok(Interface {
        groups,
        threads,
        arguments: k.bindings.iter().map(|it| (it.buffer.ty, it.tensor)).collect(),
        parameters: k.parameters.iter().map(|(size, _)| *size).collect(),
        extremes: k.extremes.iter().copied().collect(),
    })
}
