//! Each operation of a kernel, but for loops and branches, as an expression or a statement.

use melior::ir::{Type as MlirType, TypeLike};

use super::arithmetic::{self, Promises};
use super::read::{Reader, cannot_print, loaded_from};
use super::tree::{Expr, INT, Kind, Qualifier, Scalar, Space, Statement, Type, UINT};
use crate::error::Result;
use crate::generate::{COMMENT, NOT_NEGATIVE, UPDATES};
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
        // NVIDIA's matrix instructions take pairs of 16-bit floats as words.
        Ty::Vector(shape, element) if shape.len() == 2 && element.is_half() => {
            Type::Value(UINT, shape[0] as u32)
        }
        Ty::Vector(shape, element) => {
            Type::Value(scalar_of(element), shape.iter().product::<i64>() as u32)
        }
        Ty::Matrix(element, ..) => Type::Matrix(scalar_of(element)),
        _ => INT.into(),
    })
}

/// What a pointer points at, read as a vector.
fn wide(pointer: Expr, index: Expr, ty: Type) -> Expr {
    let address = pointer.ty.pointing_to(ty.clone());
    Expr::new(ty, Kind::Prefix("*"), vec![pointer.offset(index).cast(address)])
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
        if let Some(statement) = statement(op, &x) {
            self.statements.push(statement);
            return Ok(());
        }
        let result =
            *op.results().iter().find(|&&result| self.is_needed(result)).ok_or_else(unknown)?;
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
                let value =
                    if name == "vector.load" { wide(from, at, ty.clone()) } else { from.item(at) };
                match is_fixed && matches!(ty, Type::Value(_, 1)) {
                    true => self.define(result, varying(value), &hint),
                    false => self.define_here(result, varying(value), &hint),
                }
            }
            ("gpu.shuffle", [value, mask, _]) => {
                let operands = vec![value.clone().cast(ty.clone()), mask.clone()];
                self.define_here(result, varying(Expr::call("shuffle_xor", ty, operands)), "other");
            }
            _ if let Some(value) = matrix_load(op, &x, &ty) => {
                self.define_here(result, varying(value), "block")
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
}

fn int_attr(op: Op, name: &str) -> Option<i64> {
    op.attr(name)?.int()
}

fn statement(op: Op, x: &[Expr]) -> Option<Statement> {
    let call = |name, number, operands| {
        Statement::Do(Expr::new(Type::Void, Kind::Call(name, number), operands))
    };
    Some(match (op.name().as_str(), x) {
        ("memref.store", [value, to, at]) => {
            let place = to.clone().item(at.clone());
            Statement::Assign(place.clone(), value.clone().cast(place.ty))
        }
        ("vector.store", [value, to, at]) => {
            Statement::Assign(wide(to.clone(), at.clone(), value.ty.clone()), value.clone())
        }
        ("gpu.barrier", []) => call("__syncthreads", None, Vec::new()),
        ("nvvm.cp.async.commit.group", []) => call("commit_copies", None, Vec::new()),
        ("nvvm.cp.async.wait.group", []) => call("wait_for_copies", int_attr(op, "n"), Vec::new()),
        ("nvgpu.device_async_copy", [to, at, from, position, present @ ..]) => {
            let count = int_attr(op, "dstElements")?;
            let present = present.first().cloned().unwrap_or(Expr::int(INT, count));
            let places =
                [(to, at), (from, position)].map(|(base, at)| base.clone().offset(at.clone()));
            call("start_copy", Some(count), places.into_iter().chain([present]).collect())
        }
        ("gpu.subgroup_mma_store_matrix", [value, to, at]) => {
            let pitch = Expr::int(INT, int_attr(op, "leadDimension")?);
            call("simdgroup_store", None, vec![value.clone(), to.clone().offset(at.clone()), pitch])
        }
        _ => return None,
    })
}

fn matrix_load(op: Op, x: &[Expr], ty: &Type) -> Option<Expr> {
    let [from, at] = x else { return None };
    let (name, pitch) = match op.name().as_str() {
        "nvgpu.ldmatrix" if op.attr("transpose")?.flag()? => ("load_matrices_transposed", None),
        "nvgpu.ldmatrix" => ("load_matrices", None),
        "gpu.subgroup_mma_load_matrix" => {
            let name = if op.attr("transpose").is_some() {
                "load_matrix_transposed"
            } else {
                "load_matrix"
            };
            (name, Some(Expr::int(INT, int_attr(op, "leadDimension")?)))
        }
        _ => return None,
    };
    Some(Expr::call(
        name,
        ty.clone(),
        [from.clone().offset(at.clone())].into_iter().chain(pitch).collect(),
    ))
}

/// The vector that has just these lanes, in this order.
fn same_vector(lanes: &[Expr], ty: &Type) -> Option<Expr> {
    let whole = lanes.first()?.operands.first().filter(|whole| whole.ty == *ty)?;
    let is_own = |(at, lane): (i64, &Expr)| *lane == whole.clone().item(Expr::int(INT, at));
    (0..).zip(lanes).all(is_own).then(|| whole.clone())
}

/// The value of an operation that touches no memory, and a name for it.
fn expression(op: Op, mut x: Vec<Expr>, ty: Type, is_first: bool) -> Option<(Expr, &'static str)> {
    let (name, scalar) = (op.name(), ty.scalar());
    let id = |name, qualifier| Expr::name(name, UINT, qualifier).cast(INT);
    let is_bf16 = || matches!(Ty::describe(op.operand(0).ty()), Some(Ty::Vector(_, Element::Bf16)));
    let multiply = |names: [&'static str; 2], x| {
        varying(Expr::call(names[usize::from(is_bf16())], ty.clone(), x))
    };
    Some(match name.as_str() {
        "arith.constant" if matches!(ty, Type::Value(_, 2..)) => (Expr::zeros(ty), ""),
        "arith.constant" => match op.attr("value")?.scalar()? {
            value if value.element.is_float() => {
                (arithmetic::constant(scalar, value.as_float()), "")
            }
            value => (Expr::int(scalar, value.as_int()), ""),
        },
        "gpu.block_id" => (id(GROUP, Qualifier::Uniform), "group_id"),
        "gpu.thread_id" => (id(THREAD, Qualifier::Varying), "thread_id"),
        "arith.index_cast" if op.result().ty().is_index() && x[0].scalar().bits() == 64 => {
            (x.pop()?, "index")
        }
        "arith.index_cast" => (x.pop()?.cast(ty), "index"),
        "arith.bitcast" => (Expr::new(ty, Kind::BitCast, x), "bits"),
        "arith.mului_extended" if !is_first => {
            (Expr::call("__umulhi", UINT, x.into_iter().map(|x| x.cast(UINT)).collect()), "high")
        }
        "vector.extract" => {
            let lane =
                op.attr("static_position")?.ints()?.into_iter().fold(0, |row, at| row * 2 + at);
            (x.pop()?.item(Expr::int(INT, lane)), "lane")
        }
        "vector.extract_strided_slice" => {
            let (whole, first) = (x.pop()?, op.attr("offsets")?.list()?.first()?.int()?);
            let lane = |lane: i64| whole.clone().item(Expr::int(INT, lane));
            match op.attr("sizes")?.list()?.first()?.int()? {
                1 => (lane(first), "word"),
                count => (
                    Expr::new(ty, Kind::Vector, (first..first + count).map(lane).collect()),
                    "words",
                ),
            }
        }
        "math.exp2" => (Expr::call("exp2f", ty, x), "power"),
        "vector.from_elements" if ty == UINT.into() => {
            (Expr::call("pair_as_word", UINT, x), "word")
        }
        "vector.from_elements" if scalar == UINT => {
            let word = |pair: &[Expr]| Expr::call("pair_as_word", UINT, pair.to_vec());
            (Expr::new(ty, Kind::Vector, x.chunks(2).map(word).collect()), "block")
        }
        "vector.from_elements" if let Some(whole) = same_vector(&x, &ty) => (whole, "lanes"),
        "vector.from_elements" => {
            (Expr::new(ty, Kind::Vector, x.into_iter().map(|x| x.cast(scalar)).collect()), "lanes")
        }
        "nvgpu.mma.sync" if op.attr("mmaShape")?.list()?.last()?.int()? == 8 => {
            (multiply(["mma_k8_f16"; 2], x), "sums")
        }
        "nvgpu.mma.sync" => (multiply(["mma_f16", "mma_bf16"], x), "sums"),
        "amdgpu.mfma" => (multiply(["mfma_f16", "mfma_bf16"], x), "sums"),
        "amdgpu.wmma" => (multiply(["wmma_f16", "wmma_bf16"], x), "sums"),
        "gpu.subgroup_mma_compute" => (multiply(["multiply_accumulate"; 2], x), "sums"),
        "gpu.subgroup_mma_constant_matrix" => (Expr::call("filled_matrix", ty, x), "sums"),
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
