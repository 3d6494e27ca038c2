//! Goes through a `gpu.func`, and through the functions of the math library that it calls.

use std::collections::{HashMap, HashSet};

use rspirv::spirv::{
    BuiltIn, CooperativeMatrixLayout, CooperativeMatrixUse, ExecutionMode, Op as Spv,
};
use tosac_runtime::manifest::{Constant, Kernel};

use super::arguments::{self, lanes_of};
use super::buffers::Buffer;
use super::code::{Code, Val};
use super::constants::workgroup_size;
use super::module::{Module, T};
use super::scalars::cannot_write;
use super::shared::{self, Shared};
use super::threads::{Threads, built_in};
use crate::error::{Error, Result};
use crate::generate::NAME;
use crate::mlir::{Attr, BlockRef, Op, Ty, Value};
use crate::target::Machine;

struct Writer<'a, 'c> {
    c: &'a Code,
    library: &'a HashMap<String, Op<'c>>,
    /// A vector is its lanes.
    values: HashMap<Value<'c>, Vec<Val>>,
    buffers: HashMap<Value<'c>, Buffer>,
    shared: HashMap<Value<'c>, Shared>,
    threads: Option<Threads>,
}

/// Writes a module for the kernel, and completes its entry in the manifest.
pub fn write<'c>(
    machine: &Machine,
    kernel: Op<'c>,
    entry: &mut Kernel,
    constants: &[Constant],
    library: &HashMap<String, Op<'c>>,
    interface: &arguments::Interface,
) -> Result<Vec<u32>> {
    let c = &Code::new(Module::new(machine.profile.ok_or_else(|| cannot_write(&machine.arch))?));
    let (ops, count, name) = (kernel.descendants(), entry.workgroup_size[0], entry.name.clone());
    let has = |name: &str| ops.iter().any(|op| op.is(name));
    let has_matrices = has("gpu.subgroup_mma_compute");
    c.module.mode(ExecutionMode::LocalSize, &entry.workgroup_size);
    c.define(c.module.entry, &name, &[], |_| {
        let arguments::Arguments { buffers, sizes, mut shader } =
            arguments::read(c, kernel, entry, constants, interface)?;
        if has("gpu.global_id") {
            shader.constants.insert(0, workgroup_size(count));
            c.specialize_workgroup(&shader.constants[0]);
        }
        shader.subgroup_size = has_matrices.then_some(machine.subgroup_size as u32);
        let (shared, bytes) = shared::declare(c, kernel, has_matrices);
        let (threads, more) = has("gpu.thread_id")
            .then(|| Threads::new(c, count, has("gpu.shuffle"), has_matrices))
            .unzip();
        (entry.shader, entry.shared_bytes) = (Some(shader), (bytes + more.unwrap_or(0)) as u32);
        let values = sizes.into_iter().map(|(arg, size)| (arg, vec![size])).collect();
        Writer { c, library, values, buffers, shared, threads }
            .block(kernel.blocks()[0], &[])
            .map(|_| None)
    })?;
    Ok(c.module.finish(&name, has_matrices))
}

/// Whether a loop or a branch has a barrier in it.
fn waits(op: Op) -> bool {
    op.descendants().into_iter().any(|inner| inner.is("gpu.barrier") || inner.is("gpu.shuffle"))
}

/// Whether a value may come from memory.
fn is_loaded(value: Value) -> bool {
    let (mut pending, mut seen) = (vec![value], HashSet::new());
    while let Some(value) = pending.pop() {
        match value.defining_op().filter(|_| seen.insert(value)) {
            Some(op) if op.name().ends_with(".load") || !op.blocks().is_empty() => return true,
            op => pending.extend(op.into_iter().flat_map(Op::operands)),
        }
    }
    false
}

fn matrix_type(value: Value) -> Result<T> {
    let Some(Ty::Matrix(element, role, shape)) = Ty::describe(value.ty()) else {
        return Err(cannot_write(value.ty()));
    };
    let role = match role {
        "AOp" => CooperativeMatrixUse::MatrixAKHR,
        "BOp" => CooperativeMatrixUse::MatrixBKHR,
        _ => CooperativeMatrixUse::MatrixAccumulatorKHR,
    };
    Ok(T::Matrix(8 * element.bytes() as u32, role as u32, shape.map(|side| side as u32)))
}

impl<'c> Writer<'_, 'c> {
    /// The lanes of all the operands but memrefs, one after the other.
    fn operands(&self, op: Op<'c>) -> Vec<Val> {
        op.operands().iter().filter_map(|value| self.values.get(value)).flatten().copied().collect()
    }

    /// Returns what the block yields.
    fn block(&mut self, block: BlockRef<'c>, args: &[Val]) -> Result<Vec<Val>> {
        self.values.extend(block.args().into_iter().zip(args.iter().map(|&arg| vec![arg])));
        let ops = block.ops();
        let Some((&end, ops)) = ops.split_last() else { return Ok(Vec::new()) };
        for &op in ops {
            let values = self.operation(op).map_err(|error| error.or_at(op.place()))?;
            if let (Some(name), [value]) = (op.attr(NAME).and_then(Attr::string), &values[..]) {
                self.c.module.name(value.id, &name);
            }
            match op.results()[..] {
                [_] if values.is_empty() => {}
                [result] => drop(self.values.insert(result, values)),
                ref results => self
                    .values
                    .extend(results.iter().copied().zip(values.into_iter().map(|x| vec![x]))),
            }
        }
        Ok(self.operands(end))
    }

    fn operation(&mut self, op: Op<'c>) -> Result<Vec<Val>> {
        let (c, name, x) = (self.c, op.name(), self.operands(op));
        let unknown = || cannot_write(format_args!("'{name}'"));
        let axis = || {
            Some(u32::from(op.attr("dimension").and_then(Attr::keyword).as_deref() == Some("y")))
        };
        let threads = self.threads.as_ref().ok_or_else(unknown);
        let uniform = |number: usize, value: Val| match self.threads.as_ref() {
            Some(threads)
                if c.module.profile.is_for_web && waits(op) && is_loaded(op.operand(number)) =>
            {
                let word = if value.ty == T::Bool { c.extended(value, 1, false) } else { value };
                let same = threads.uniform(c, word)?;
                Ok::<_, Error>(if value.ty == T::Bool { c.equal(same, 1) } else { same })
            }
            _ => Ok(value),
        };
        Ok(match (name.as_str(), &x[..]) {
            ("scf.if", &[test]) => {
                c.branch(uniform(0, test)?, |side| self.block(op.blocks()[side], &[]))?
            }
            ("scf.for", &[first, end, step, ref start @ ..]) => {
                let end = uniform(1, end)?;
                let round = |carried: &[Val]| {
                    let next = self.block(op.blocks()[0], carried)?;
                    Ok([&[c.add(carried[0], step)], &next[..]].concat())
                };
                c.repeat(&[&[first], start].concat(), end, round)?.split_off(1)
            }
            ("func.call", _) => self.call(&op.get("callee", Attr::string)?, &x)?,
            ("gpu.thread_id", []) => vec![threads?.id],
            ("gpu.block_id", []) => vec![built_in(c, BuiltIn::WorkgroupId, axis())],
            ("gpu.global_id", []) => vec![built_in(c, BuiltIn::GlobalInvocationId, axis())],
            ("gpu.shuffle", &[value, mask, _]) => vec![threads?.shuffle(c, value, mask)?],
            ("gpu.barrier", []) => {
                threads.map(|threads| threads.barrier(c)).map(|()| Vec::new())?
            }
            ("memref.alloc" | "memref.dealloc", []) => Vec::new(),
            ("memref.load" | "vector.load", &[at]) => {
                let (from, count) = (op.operand(0), lanes_of(op.result()));
                let global = || self.buffers.get(&from).map(|buffer| buffer.read(c, at, count));
                self.shared
                    .get(&from)
                    .map(|shared| shared.read(c, at, count))
                    .or_else(global)
                    .ok_or_else(unknown)?
            }
            ("memref.store" | "vector.store", &[ref values @ .., at]) => {
                let to = op.operand(1);
                match self.shared.get(&to) {
                    Some(shared) => shared.write(c, at, values),
                    None => self.buffers.get(&to).ok_or_else(unknown)?.write(c, at, values),
                }
                Vec::new()
            }
            ("vector.from_elements", _) => x,
            ("vector.extract", _) => {
                let lane = op.get("static_position", |position| position.ints()?.pop())?;
                vec![*x.get(lane as usize).ok_or_else(unknown)?]
            }
            _ if name.starts_with("gpu.subgroup_mma") => {
                self.matrices(op, &x)?.into_iter().collect()
            }
            _ if op.results().is_empty() => return Err(unknown()),
            _ => c.scalar(op, &x)?,
        })
    }

    /// What a kernel calls becomes a function, and what that calls in turn becomes part of it.
    fn call(&mut self, name: &str, x: &[Val]) -> Result<Vec<Val>> {
        let (c, body) =
            (self.c, self.library.get(name).ok_or_else(|| cannot_write(name))?.blocks()[0]);
        if c.is_in_library.get() {
            return self.block(body, x);
        }
        let value = c.call(name, x, |x| {
            c.is_in_library.set(true);
            self.block(body, x)?.pop().ok_or_else(|| cannot_write(name))
        });
        c.is_in_library.set(false);
        Ok(vec![value?])
    }

    fn matrices(&self, op: Op<'c>, x: &[Val]) -> Result<Option<Val>> {
        let (c, name) = (self.c, op.name());
        let unknown = || cannot_write(format_args!("'{name}'"));
        // The pointer, and what follows the matrix in a load or a store.
        let place = |memref: usize, at: Val| -> Result<(u32, [u32; 3])> {
            let shared = self.shared.get(&op.operand(memref)).ok_or_else(unknown)?;
            let layout = match op.attr("transpose") {
                Some(_) => CooperativeMatrixLayout::ColumnMajorKHR,
                None => CooperativeMatrixLayout::RowMajorKHR,
            };
            let pitch = op.get("leadDimension", Attr::int)? as u32;
            let rest =
                [c.module.number(layout as u32), c.module.number(pitch), shared.access.bits()];
            Ok((shared.pointer(c, at, 0), rest))
        };
        Ok(Some(match (name.trim_start_matches("gpu.subgroup_mma_"), x) {
            ("constant_matrix", [_]) => c.op(Spv::CompositeConstruct, matrix_type(op.result())?, x),
            ("compute", [_, _, sums]) => c.op(Spv::CooperativeMatrixMulAddKHR, sums.ty, x),
            ("load_matrix", &[at]) => {
                let (pointer, rest) = place(0, at)?;
                c.value(
                    Spv::CooperativeMatrixLoadKHR,
                    matrix_type(op.result())?,
                    &[&[pointer], &rest[..]].concat(),
                )
            }
            ("store_matrix", &[matrix, at]) => {
                let (pointer, rest) = place(1, at)?;
                c.statement(
                    Spv::CooperativeMatrixStoreKHR,
                    &[&[pointer, matrix.id], &rest[..]].concat(),
                );
                return Ok(None);
            }
            _ => return Err(unknown()),
        }))
    }
}
