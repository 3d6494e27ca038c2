//! Turns parsed statements into instructions. A family of instructions has a file.
//!
//! A decoder takes the modifiers and operands that it understands. Any that remain are an error.

mod bits;
mod blackwell;
mod cluster;
mod collective;
mod compare;
mod control;
mod convert;
mod decoder;
mod fence;
mod float;
mod integer;
mod mbarrier;
mod memory;
mod movement;
mod names;
mod tma;
mod warpgroup;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::error::{Result, error};
use crate::layout::Layout;
use crate::program::{Instruction, Kernel, Left, Op, Table};
use crate::syntax::{Entry, Source, Statement};
use crate::target::MAX_CONST_BYTES;
use crate::types::Space;
use crate::{Module, flow};
use decoder::Decoder;
use names::{ModuleVariable, Names};

/// Below every allocation, and above 32 bits like them.
const GLOBAL_VARIABLES_START: u64 = 1 << 36;
const MAX_GLOBAL_VARIABLE_BYTES: u64 = 1 << 28;

pub(crate) fn module(source: &Source) -> Result<Module> {
    let mut global = Layout::new(GLOBAL_VARIABLES_START, MAX_GLOBAL_VARIABLE_BYTES);
    let mut constant = Layout::new(0, MAX_CONST_BYTES);
    let mut variables = FxHashMap::default();
    let mut tables = Vec::new();
    for variable in &source.variables {
        let address = match variable.space {
            Space::Global => Some(global.place(variable)?),
            Space::Const => Some(constant.place(variable)?),
            _ => None,
        };
        if let Some(address) = address {
            let mut data = vec![0; variable.bytes.unwrap_or(0) as usize];
            data[..variable.initial.len()].copy_from_slice(&variable.initial);
            tables.push(Table {
                name: variable.name.to_owned(),
                space: variable.space,
                address,
                data,
            });
        }
        if variables.insert(variable.name, ModuleVariable { variable, address }).is_some() {
            return Err(
                error!(Invalid, "{} is declared twice", variable.name).at_line(variable.line)
            );
        }
    }
    let mut kernels = BTreeMap::new();
    for entry in &source.entries {
        let locate = |error: crate::Error| error.at_line(entry.line).in_kernel(entry.name);
        let names = Names::new(entry, &variables, source.target).map_err(locate)?;
        if kernels.insert(entry.name.to_owned(), kernel(entry, names).map_err(locate)?).is_some() {
            return Err(locate(error!(Invalid, "the kernel is defined twice")));
        }
    }
    Ok(Module { target: source.target, tables, kernels })
}

fn kernel<'a>(entry: &'a Entry<'a>, mut names: Names<'a>) -> Result<Kernel> {
    let mut code = Vec::with_capacity(entry.statements.len() + 1);
    for statement in &entry.statements {
        code.push(
            instruction(statement, &mut names).map_err(|error| error.at_line(statement.line))?,
        );
    }
    code.push(Instruction::implied(Op::Exit));
    keep_watched_rows(&mut code, names.kernel.rows);
    let uses_async_proxy =
        code.iter().any(|Instruction { op, .. }| op.wgmma().is_some() || op.is_tensor_copy());
    Ok(Kernel { code: flow::arrange(code), uses_async_proxy, ..names.kernel })
}

/// Narrows the rows of each instruction to those that a `wgmma` may hold when it executes.
fn keep_watched_rows(code: &mut [Instruction], rows: usize) {
    let mut held = vec![false; rows];
    for op in code.iter().filter_map(|instruction| instruction.op.wgmma()) {
        let a = if let Left::Registers(a) = &op.a { &a[..] } else { &[] };
        op.sums.iter().chain(a).for_each(|reg| held[reg.row as usize] = true);
    }
    for Instruction { op, watched, .. } in code {
        let is_watched = |&row: &u32| held[row as usize] && op.wgmma().is_none();
        *watched = watched.iter().copied().filter(is_watched).collect();
    }
}

fn instruction<'a>(statement: &'a Statement<'a>, names: &mut Names<'a>) -> Result<Instruction> {
    let mut decoder = Decoder::new(statement, names);
    let guard = statement.guard.as_ref().map(|guard| decoder.predicate_of(guard)).transpose()?;
    let op = operation(&mut decoder)?;
    let watched = decoder.finish()?.into();
    Ok(Instruction {
        op,
        guard,
        line: statement.line,
        opcode: statement.opcode.into(),
        in_main_loop: false,
        watched,
    })
}

fn operation(d: &mut Decoder) -> Result<Op> {
    let compute = match d.name {
        "ld" | "ldu" => return memory::load(d),
        "st" => return memory::store(d),
        "cp" => return memory::copy_async(d),
        "bra" | "brx" | "ret" | "exit" | "trap" | "brkpt" => return control::decode(d),
        "barrier" if d.has("cluster") => return cluster::barrier(d),
        "griddepcontrol" => return fence::grid_dependency(d),
        "mapa" => cluster::map_address(d),
        "shfl" | "vote" | "elect" | "bar" | "barrier" => return collective::decode(d),
        "ldmatrix" | "stmatrix" | "mma" => return collective::decode(d),
        "wgmma" | "setmaxnreg" => return warpgroup::decode(d),
        "mbarrier" => return mbarrier::decode(d),
        "fence" | "membar" => return fence::decode(d),
        "prefetch" => return tma::prefetch(d),
        "mov" => movement::mov(d),
        "selp" => movement::select(d),
        "cvta" => movement::convert_address(d),
        "activemask" => movement::active_mask(d),
        "cvt" => convert::decode(d),
        "set" | "setp" => compare::decode(d),
        "testp" => compare::classify(d),
        "and" | "or" | "xor" | "not" | "shl" | "shr" | "shf" | "lop3" | "prmt" => bits::decode(d),
        "bfe" | "bfi" | "bfind" | "clz" | "popc" | "brev" | "szext" | "bmsk" => bits::decode(d),
        "add" | "sub" | "mul" | "fma" if blackwell::has_its_types(d) => blackwell::decode(d),
        "add" | "sub" | "mul" | "mad" | "div" | "min" | "max" | "abs" | "neg"
            if d.has_float_type() =>
        {
            float::decode(d)
        }
        "add" | "sub" | "mul" | "mad" | "div" | "min" | "max" | "abs" | "neg" => integer::decode(d),
        "addc" | "subc" | "madc" | "rem" | "sad" | "dp4a" => integer::decode(d),
        "fma" | "rcp" | "sqrt" | "rsqrt" | "ex2" | "lg2" | "sin" | "cos" | "tanh" | "copysign" => {
            float::decode(d)
        }
        _ => Err(d.unknown()),
    };
    compute.map(Op::Compute)
}
