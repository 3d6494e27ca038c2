//! Each operation of a kernel, but for loops and branches, as an expression or a statement.

use melior::ir::{Type as MlirType, TypeLike};

use super::arithmetic::{self, Promises};
use super::read::{Reader, cannot_print, loaded_from};
use super::tree::{Expr, INT, Kind, Qualifier, Scalar, Space, Statement, Type, UINT};
use super::vectors::of_lanes;
use crate::error::Result;
use crate::generate::{COMMENT, HELPER, NOT_NEGATIVE, TENSOR_MAP, UPDATES, VECTORS};
use crate::graph::scalar::{Element, ElementExt, ScalarOp};
use crate::mlir::{Attr, Memref, Op, Ty};

pub const GROUP: &str = "GROUP_ID";
pub const THREAD: &str = "THREAD_ID";
pub const SHARED: &str = "shared_memory";

pub fn scalar_of(element: Element) -> Scalar {
    match element {
        Element::I1 => Scalar::Bool,
        Element::F16 => Scalar::F16,
        Element::Bf16 => Scalar::Bf16,
        Element::F32 => Scalar::F32,
        Element::F64 => Scalar::F64,
        int => Scalar::Int { bits: int.signless().bits(), signed: true },
    }
}

/// The type of a value, or of a memref's items. An `index` holds an `int`, unless it is made of an i64.
pub fn type_of(ty: MlirType) -> Result<Type> {
    if let Some(memref) = Memref::describe(ty, || Some(0.into())) {
        return Ok(Type::Value(scalar_of(memref.element), memref.width as u32));
    }
    Ok(match Ty::describe(ty).ok_or_else(|| cannot_print(ty))? {
        Ty::Scalar(element) => scalar_of(element).into(),
        Ty::Vector(shape, element) => {
            Type::Value(scalar_of(element), shape.iter().product::<i64>() as u32)
        }
        _ => INT.into(),
    })
}

fn array_type(op: Op) -> Option<Type> {
    let (mut shape, element) = Ty::describe_array(op.result().ty())?;
    let lanes = if op.attr(VECTORS).is_some() { shape.pop()? } else { 1 };
    let item = Type::Value(scalar_of(element), lanes as u32);
    Some(shape.into_iter().rev().fold(item, |item, count| Type::Array(item.into(), count as usize)))
}

/// What a pointer points at, read as a vector.
fn wide(pointer: Expr, index: Expr, ty: Type) -> Expr {
    let address = pointer.ty.pointing_to(ty.clone());
    Expr::new(ty, Kind::Prefix("*"), vec![pointer.offset(index).cast(address)])
}

/// Whether a `load` at this position is less than 4 GiB into its tensor.
fn has_short_offsets(load: Op, at: &Expr) -> bool {
    let whole = Memref::describe(load.operand(0).ty(), || Some((1 << 31).into()));
    at.ty == INT.into() && whole.is_some_and(|it| it.bytes().is_at_most(1 << 32))
}

fn varying(expr: Expr) -> Expr {
    Expr { qualifier: Qualifier::Varying, ..expr }
}

impl<'c> Reader<'c> {
    pub fn operation(&mut self, op: Op<'c>) -> Result<()> {
        let (name, unknown) = (op.name(), || cannot_print(format_args!("'{}'", op.name())));
        let x: Vec<Expr> =
            op.operands().into_iter().map(|value| self.get(value)).collect::<Result<_>>()?;
        let is_collective = ["gpu.barrier", "gpu.shuffle"].contains(&name.as_str());
        if is_collective && self.is_divergent {
            return Err(cannot_print(format_args!("'{name}' where threads may diverge")));
        }
        self.statements.extend(op.attr(COMMENT).and_then(Attr::string).map(Statement::Comment));
        if self.array_operation(op, &x).is_some() {
            return Ok(());
        }
        for pair in x.windows(2).filter(|pair| matches!(pair[0].ty, Type::Pointer { .. })) {
            self.name_offsets(&pair[0], &pair[1]);
        }
        if let Some(statement) = statement(op, &x) {
            self.statements.push(statement);
            return Ok(());
        }
        let result =
            *op.results().iter().find(|&&result| self.is_needed(result)).ok_or_else(unknown)?;
        if let Some(number) = int_attr(op, TENSOR_MAP) {
            let (name, ty) = (&self.tensor_maps[number as usize], Type::Struct("TensorMap".into()));
            self.define(result, Expr::name(name, ty, Qualifier::Uniform), "");
            return Ok(());
        }
        let ty = type_of(result.ty())?;
        match (name.as_str(), &x[..]) {
            ("memref.alloc", []) => {
                let bytes = Scalar::Int { bits: 8, signed: false };
                let all = Type::Pointer {
                    to: Box::new(bytes.into()),
                    space: Space::Shared,
                    writable: true,
                };
                let offset = Expr::int(INT, *self.shared.get(&result).ok_or_else(unknown)?);
                let start = Expr::name(SHARED, all.clone(), Qualifier::Uniform).offset(offset);
                self.define_here(result, start.cast(all.pointing_to(ty)), "scratch");
            }
            ("memref.load" | "vector.load", [from, at]) => {
                let (from, at) = (from.clone(), at.clone());
                let hint = loaded_from(&self.hint(&from));
                let is_fixed = matches!(from.ty, Type::Pointer { writable: false, .. });
                let is_short =
                    self.language.has_short_offsets && is_fixed && has_short_offsets(op, &at);
                let value = match name == "vector.load" {
                    true if is_short => {
                        Expr::new(ty.clone(), Kind::Typed("load_vector"), vec![from, at])
                    }
                    true => wide(from, at, ty.clone()),
                    false => from.item(at),
                };
                match is_fixed && matches!(ty, Type::Value(_, 1)) {
                    true => self.define(result, varying(value), &hint),
                    false => self.define_here(result, varying(value), &hint),
                }
            }
            ("gpu.shuffle", [value, mask, _]) => {
                let operands = vec![value.clone().cast(ty.clone()), mask.clone()];
                self.define_here(result, varying(Expr::call("shuffle_xor", ty, operands)), "other");
            }
            ("func.call", _) => {
                let call = helper(op, &x, ty).ok_or_else(unknown)?;
                let hint = x
                    .first()
                    .filter(|it| matches!(it.ty, Type::Pointer { .. }))
                    .map(|it| self.hint(it));
                let hint = hint.map_or("result".into(), |it| it.replace("_tile", "_address"));
                self.define_here(result, varying(call), &hint);
            }
            ("arith.mulf", _) if self.summed.contains(&result) => {
                let name = if ty.scalar() == Scalar::F64 { "__dmul_rn" } else { "__fmul_rn" };
                self.define(result, Expr::call(name, ty, x), "product");
            }
            _ if let Some(position) = int_attr(op, UPDATES) => {
                let mut x = x;
                let old = x.get(position as usize).cloned().ok_or_else(unknown)?;
                self.define_update(result, old, |old| {
                    x[position as usize] = old;
                    Ok(expression(op, x, ty, true).ok_or_else(unknown)?.0)
                })?;
            }
            _ => {
                let (value, hint) =
                    expression(op, x, ty, op.result() == result).ok_or_else(unknown)?;
                let lanes = if value.kind == Kind::Vector { &value.operands[..] } else { &[] };
                match lanes.len() > 4 || (lanes.len() > 2 && !lanes.iter().all(Expr::is_trivial)) {
                    true => self.define_lanes(result, value),
                    false => self.define(result, value, hint),
                }
            }
        }
        Ok(())
    }

    /// Reads the operation if it makes an array of a thread's own, or is on one.
    fn array_operation(&mut self, op: Op<'c>, x: &[Expr]) -> Option<()> {
        let is_array = |expr: &Expr| expr.as_variable().is_some_and(|it| self.arrays.contains(&it));
        let name = op.name();
        // A vector's first lane stands for all.
        let element = |array: &Expr, subscripts: &[Expr]| {
            let count = subscripts.len() - usize::from(name.starts_with("vector"));
            subscripts[..count].iter().cloned().fold(array.clone(), Expr::item)
        };
        match (name.as_str(), x) {
            ("memref.alloca", []) => self.define_array(op.result(), array_type(op)?),
            ("memref.load" | "vector.load", [array, at @ ..]) if is_array(array) => {
                let hint = format!("{}_value", self.hint(array));
                self.define_here(op.result(), element(array, at), &hint);
            }
            ("vector.store", [_, array, ..])
                if is_array(array) && op.operand(0).defining_op()?.is("arith.constant") =>
            {
                self.statements
                    .push(Statement::Assign(array.clone(), Expr::zeros(array.ty.clone())));
            }
            ("memref.store" | "vector.store", [value, array, at @ ..]) if is_array(array) => {
                let to = element(array, at);
                self.statements.push(Statement::Assign(to.clone(), value.clone().cast(to.ty)));
            }
            _ => return None,
        }
        Some(())
    }
}

fn helper(op: Op, x: &[Expr], ty: Type) -> Option<Expr> {
    let mut operands: Vec<Expr> = Vec::new();
    for (value, own) in op.operands().into_iter().zip(x) {
        let pointer = operands.pop_if(|_| value.ty().is_index());
        operands.push(pointer.map_or(own.clone(), |it| it.offset(own.clone())));
    }
    Some(Expr::new(ty, Kind::Helper(op.attr(HELPER)?.string()?), operands))
}

fn int_attr(op: Op, name: &str) -> Option<i64> {
    op.attr(name)?.int()
}

fn statement(op: Op, x: &[Expr]) -> Option<Statement> {
    let call =
        |name: String, operands| Statement::Do(Expr::new(Type::Void, Kind::Helper(name), operands));
    Some(match (op.name().as_str(), x) {
        ("memref.store", [value, to, at]) => {
            let place = to.clone().item(at.clone());
            Statement::Assign(place.clone(), value.clone().cast(place.ty))
        }
        ("vector.store", [value, to, at]) => {
            Statement::Assign(wide(to.clone(), at.clone(), value.ty.clone()), value.clone())
        }
        ("gpu.barrier", []) => call("__syncthreads".into(), Vec::new()),
        ("nvvm.cp.async.commit.group", []) => call("commit_copies".into(), Vec::new()),
        ("nvvm.cp.async.wait.group", []) => {
            call(format!("wait_for_copies<{}>", int_attr(op, "n")?), Vec::new())
        }
        ("nvgpu.device_async_copy", [to, at, from, position, present @ ..]) => {
            let count = int_attr(op, "dstElements")?;
            let present = present.first().cloned().unwrap_or(Expr::int(INT, count));
            let places =
                [(to, at), (from, position)].map(|(base, at)| base.clone().offset(at.clone()));
            call(format!("start_copy<{count}>"), places.into_iter().chain([present]).collect())
        }
        ("func.call", _) if op.results().is_empty() => Statement::Do(helper(op, x, Type::Void)?),
        _ => return None,
    })
}

/// The value of an operation that touches no memory, and a name for it.
fn expression(op: Op, mut x: Vec<Expr>, ty: Type, is_first: bool) -> Option<(Expr, &'static str)> {
    let (name, scalar) = (op.name(), ty.scalar());
    let id = |name, qualifier| Expr::name(name, UINT, qualifier).cast(INT);
    Some(match name.as_str() {
        "arith.constant" if op.result().ty().is_vector() => (Expr::zeros(ty), ""),
        "arith.constant" => match op.attr("value")?.scalar()? {
            value if value.element.is_float() => {
                (arithmetic::constant(scalar, value.as_float()), "")
            }
            value => (Expr::int(scalar, value.as_int()), ""),
        },
        "gpu.block_id" => (id(GROUP, Qualifier::Uniform), "group_id"),
        "gpu.grid_dim" => (id("gridDim.x", Qualifier::Uniform), "groups"),
        "gpu.thread_id" => (id(THREAD, Qualifier::Varying), "thread_id"),
        "arith.index_cast" if op.result().ty().is_index() && x[0].scalar().bits() == 64 => {
            (x.pop()?, "index")
        }
        "arith.index_cast" => (x.pop()?.cast(ty), "index"),
        "arith.bitcast" => (Expr::new(ty, Kind::Typed("bit_cast"), x), "bits"),
        "arith.mului_extended" if !is_first => {
            (Expr::call("__umulhi", UINT, x.into_iter().map(|x| x.cast(UINT)).collect()), "high")
        }
        "vector.extract" => {
            let lane = *op.attr("static_position")?.ints()?.first()?;
            (x.pop()?.item(Expr::int(INT, lane)), "lane")
        }
        "math.exp2" => (Expr::call("fast_exp2", ty, x), "power"),
        "vector.from_elements" => (of_lanes(x, ty), "lanes"),
        _ => {
            let flags = op.attr("overflowFlags").and_then(Attr::keyword);
            let promises = Promises {
                no_overflow: flags.as_deref() == Some("nsw"),
                not_negative: op.attr(NOT_NEGATIVE).is_some(),
            };
            let scalar_op = ScalarOp::from_spelling(&name, int_attr(op, "predicate"))?;
            arithmetic::apply(scalar_op, x, scalar, promises)?
        }
    })
}
