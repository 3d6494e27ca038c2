//! Writes a nest as a `linalg.generic`.
//!
//! A load becomes an operand with an indexing map where linalg allows that, and a `tensor.extract`
//! where it is guarded, depends on data, or covers only part of a dimension.

use std::collections::HashMap;

use melior::ir::Attribute;

use super::Values;
use crate::graph::index::{Atom, Index, Var};
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::operation::Operation;
use crate::graph::scalar::{Element, ScalarOp};
use crate::graph::size::Size;
use crate::graph::sweep::Sweep;
use crate::graph::{TensorId, TensorType, Tensors, build};
use crate::mlir::{Builder, Op, Sizes, Ty, Value};

pub fn write_nest<'c>(
    b: Builder<'c>,
    tensors: &Tensors,
    nest: &Nest,
    values: &Values<'c>,
    sizes: &mut Sizes<'c>,
) -> Op<'c> {
    let (extents, rank) = (nest.extents(), nest.shape.len());
    let dims: Vec<Var> = (0..extents.len()).map(Var::Loop).collect();
    let plain = |axis: usize| Index::from(Atom::Var(Var::Loop(axis), extents[axis]));
    let mut empty =
        |ty: &TensorType| b.op("tensor.empty").operands(&sizes.dynamic(b, &ty.shape)).value(ty);

    let (mut inputs, mut maps, mut args, mut loaded) = (vec![], vec![], vec![], vec![]);
    let mut sized = vec![false; extents.len()];
    for (id, _) in nest.reached_from(nest.root()).iter().filter(|(_, guards)| guards.is_empty()) {
        let Term::Load { tensor, at } = nest.term(*id) else { continue };
        if let Some(axes) = whole_dimensions(at, tensors.shape(*tensor)) {
            axes.into_iter().for_each(|axis| sized[axis] = true);
            inputs.push(values[tensor]);
            maps.push(b.affine_map(&dims, at));
            args.push(b.ty(nest.terms[*id].1));
            loaded.push(*id);
        }
    }
    let ty = TensorType { element: nest.element(), shape: nest.shape.clone() };
    if sized[rank..].contains(&false) {
        // linalg takes the extents of loops from operands, so a window needs one of its shape.
        inputs.push(empty(&TensorType { element: ty.element, shape: nest.reduced().to_vec() }));
        maps.push(b.affine_map(&dims, &(rank..extents.len()).map(plain).collect::<Vec<_>>()));
        args.push(b.ty(ty.element));
    }
    maps.push(b.affine_map(&dims, &(0..rank).map(plain).collect::<Vec<_>>()));
    args.push(b.ty(ty.element));

    let combiner = nest.reduction().map(|reduction| reduction.combiner);
    let output = match combiner.and_then(|combiner| combiner.identity(ty.element)) {
        Some(identity) if ty.count().is_fixed() => b.constant(b.splat(Ty::from(&ty), identity)),
        Some(identity) => {
            let filled = build(&ty.shape, Operation::Map, |body, _| body.constant(identity));
            write_nest(b, tensors, &filled, values, sizes).result()
        }
        None => empty(&ty),
    };
    let op = b
        .op("linalg.generic")
        .operand_groups(&[&inputs, &[output]])
        .attr("indexing_maps", b.list(&maps))
        .attr("iterator_types", iterator_types(b, rank, extents.len()))
        .results(&[b.ty(&ty)])
        .block(&args)
        .finish();

    let b = b.inside(op, 0);
    let args = b.block().args();
    let terms = loaded.into_iter().zip(args.iter().copied()).collect();
    // `linalg.index` cannot stand inside an `scf.if`, so all loops in use are named first.
    let mut writer = Writer { b, nest, values, sizes: sizes.clone(), terms, vars: HashMap::new() };
    let extracted = nest.terms.iter().enumerate().filter(|(id, _)| !writer.terms.contains_key(id));
    let indices: Vec<&Index> = extracted.flat_map(|(_, (term, _))| term.indices()).collect();
    for &dim in dims.iter().filter(|&&dim| indices.iter().any(|index| index.uses(|var| var == dim)))
    {
        writer.var(dim);
    }
    let mut value = writer.term(nest.root());
    if let Some(combiner) = combiner {
        value = b.apply(combiner, &[args[args.len() - 1], value], ty.element);
    }
    b.op("linalg.yield").operands(&[value]).finish();
    op
}

pub fn write_sweep<'c>(
    b: Builder<'c>,
    tensors: &Tensors,
    Sweep { inputs, starts, body: nest, .. }: &Sweep,
    values: &Values<'c>,
    sizes: &Sizes<'c>,
) -> Op<'c> {
    let (dims, rank): (Vec<Var>, _) =
        ((0..nest.shape.len()).map(Var::Loop).collect(), tensors.shape(starts[0]).len());
    let outputs = starts.iter().map(|&id| (id, (0..rank).collect()));
    let (ids, axes): (Vec<TensorId>, Vec<Vec<usize>>) =
        inputs.iter().cloned().chain(outputs).unzip();
    let plain = |&axis: &usize| Index::from(Atom::Var(Var::Loop(axis), nest.shape[axis]));
    let map = |axes: &Vec<usize>| b.affine_map(&dims, &axes.iter().map(plain).collect::<Vec<_>>());
    let operands: Vec<Value> = ids.iter().map(|id| values[id]).collect();
    let (given, held) = operands.split_at(inputs.len());
    let op = (b.op("linalg.generic").operand_groups(&[given, held]))
        .attr("indexing_maps", b.list(&axes.iter().map(map).collect::<Vec<_>>()))
        .attr("iterator_types", iterator_types(b, rank, dims.len()))
        .results(&held.iter().map(|it| it.ty()).collect::<Vec<_>>())
        .block(&ids.iter().map(|&id| b.ty(tensors[id].ty.element)).collect::<Vec<_>>())
        .finish();

    let b = b.inside(op, 0);
    let args = b.block().args();
    let argument = |id: TermId| {
        if let Term::Argument(number) = nest.term(id) { Some((id, args[*number])) } else { None }
    };
    let terms = (0..nest.terms.len()).filter_map(argument).collect();
    let mut writer = Writer { b, nest, values, sizes: sizes.clone(), terms, vars: HashMap::new() };
    let new: Vec<Value> = nest.parts().into_iter().map(|part| writer.term(part)).collect();
    b.op("linalg.yield").operands(&new).finish();
    op
}

/// Of `count` loops, all of which after the first `rank` reduce.
fn iterator_types<'c>(b: Builder<'c>, rank: usize, count: usize) -> Attribute<'c> {
    let iterator = |axis: usize| match axis < rank {
        true => b.keyword("#linalg.iterator_type<parallel>"),
        false => b.keyword("#linalg.iterator_type<reduction>"),
    };
    b.list(&(0..count).map(iterator).collect::<Vec<_>>())
}

/// The loops that run over a whole dimension each, if `at` can be an indexing map.
fn whole_dimensions(at: &[Index], shape: &[Size]) -> Option<Vec<usize>> {
    let mut axes = Vec::new();
    for (index, size) in at.iter().zip(shape) {
        match index.as_atom() {
            _ if index.is_computed() || !index.is_affine() => return None,
            Some(Atom::Var(Var::Loop(axis), extent)) if extent == size => axes.push(*axis),
            Some(Atom::Var(..)) => return None,
            _ => {}
        }
    }
    Some(axes)
}

#[derive(Clone)]
struct Writer<'a, 'c> {
    b: Builder<'c>,
    nest: &'a Nest,
    values: &'a Values<'c>,
    sizes: Sizes<'c>,
    terms: HashMap<TermId, Value<'c>>,
    vars: HashMap<Var, Value<'c>>,
}

impl<'c> Writer<'_, 'c> {
    fn term(&mut self, id: TermId) -> Value<'c> {
        if let Some(value) = self.terms.get(&id) {
            return *value;
        }
        let (b, (term, element)) = (self.b, &self.nest.terms[id]);
        let indices: Vec<Value> = term.indices().iter().map(|index| self.index(index)).collect();
        let value = match term {
            Term::Constant(value) => b.scalar(*value),
            Term::Position(_) => b.op("arith.index_cast").operands(&indices).value(*element),
            Term::Load { tensor, .. } => {
                let extract = b.op("tensor.extract").operands(&[self.values[tensor]]);
                extract.operands(&indices).value(*element)
            }
            Term::Apply { op, args } => {
                let args: Vec<Value> = args.iter().map(|&arg| self.term(arg)).collect();
                b.apply(*op, &args, *element)
            }
            Term::Choose { then, otherwise, .. } => {
                let zero = b.index(0);
                let tests = indices
                    .iter()
                    .map(|&index| b.apply(ScalarOp::GeI, &[index, zero], Element::I1));
                let all = tests.reduce(|x, y| b.apply(ScalarOp::And, &[x, y], Element::I1));
                let op = b.if_op(all.expect("a choice has a condition"), &[b.ty(*element)]);
                for (side, term) in [then, otherwise].into_iter().enumerate() {
                    let mut inner = Writer { b: b.inside(op, side), ..self.clone() };
                    let value = inner.term(*term);
                    inner.b.yield_values(&[value]);
                }
                op.result()
            }
            Term::Argument(_) | Term::Tuple(_) => {
                unreachable!("a sweep gives its arguments, and writes its parts")
            }
        };
        self.terms.insert(id, value);
        value
    }

    fn index(&mut self, index: &Index) -> Value<'c> {
        if let Some(size) = index.as_size() {
            return self.sizes.value(self.b, size);
        }
        if !index.is_affine() {
            return self.arithmetic(index);
        }
        if let Some(Atom::Var(var, _)) = index.as_atom() {
            return self.var(*var);
        }
        let mut dims = Vec::new();
        index.for_each_var(&mut |var| dims.push(var));
        dims.sort();
        dims.dedup();
        let operands: Vec<Value> = dims.iter().map(|&var| self.var(var)).collect();
        let map = self.b.affine_map(&dims, std::slice::from_ref(index));
        self.b.op("affine.apply").attr("map", map).operands(&operands).value(Ty::Index)
    }

    /// An index that no affine map can say, term by term.
    fn arithmetic(&mut self, index: &Index) -> Value<'c> {
        let b = self.b;
        let op = |name, left, right| b.op(name).operands(&[left, right]).value(Ty::Index);
        let mut parts = Vec::new();
        for (atom, scale) in index.terms() {
            let value = match atom {
                Atom::Var(var, _) => self.var(*var),

                Atom::Quotient(of, by) => {
                    op("arith.floordivsi", self.index(of), self.sizes.value(b, *by))
                }
                Atom::Remainder(of, by) => {
                    op("arith.remui", self.index(&of.lifted(*by).0), self.sizes.value(b, *by))
                }
            };
            let scale = (*scale != 1).then(|| self.sizes.value(b, *scale));
            parts.push(scale.map_or(value, |scale| op("arith.muli", value, scale)));
        }
        parts.extend((index.offset() != 0).then(|| self.sizes.value(b, index.offset())));
        parts.into_iter().reduce(|sum, part| op("arith.addi", sum, part)).expect("it is not 0")
    }

    fn var(&mut self, var: Var) -> Value<'c> {
        if let Some(value) = self.vars.get(&var) {
            return *value;
        }
        let b = self.b;
        let draft = match var {
            Var::Loop(axis) => b.op("linalg.index").attr("dim", b.int(Element::I64, axis as i64)),
            Var::Term(id) => b.op("arith.index_cast").operands(&[self.term(id)]),
            Var::Register(_) => unreachable!("registers exist only inside kernels"),
        };
        let value = draft.value(Ty::Index);
        self.vars.insert(var, value);
        value
    }
}
