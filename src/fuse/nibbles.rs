//! Narrow integers as the factors of float products: two to a byte where they fit, and cheap to convert.

use std::collections::BTreeMap;

use super::unpack::FEWEST_ELEMENTS;
use crate::graph::body::Body;
use crate::graph::contraction::factors;
use crate::graph::index::Index;
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::operation::Kind;
use crate::graph::range::{Range, ranges};
use crate::graph::scalar::Element::{F32, F64, I1, I8, I32};
use crate::graph::scalar::ElementExt;
use crate::graph::scalar::ScalarOp::*;
use crate::graph::weights::Weights;
use crate::graph::{Graph, TensorId, TensorType, Tensors};

/// The constants of bytes whose values all fit four bits, with or without a sign.
pub struct Nibbles(BTreeMap<TensorId, Range>);

impl Nibbles {
    pub fn find(tensors: &Tensors, weights: &Weights) -> Nibbles {
        let range = |id: TensorId| {
            let data = tensors.data(id, weights).filter(|_| tensors[id].ty.element == I8)?;
            let fits = |&least: &i8| {
                let excess = |bits: u8, byte: &u8| bits | byte.wrapping_sub(least as u8);
                data.chunks(4096).all(|chunk| chunk.iter().fold(0, excess) < 16)
            };
            [0, -8].into_iter().find(fits).map(|least| (id, Range::new(least, least + 15)))
        };
        Nibbles(tensors.ids().filter_map(range).collect())
    }

    pub fn range(&self, id: TensorId) -> Option<Range> {
        self.0.get(&id).copied()
    }

    /// Packs those that only the `unpacking` nests read. Tensor cores want integer factors as bytes.
    pub fn pack(&self, graph: &mut Graph, weights: &mut Weights, unpacking: &[TensorId]) {
        let (readers, pinned, tensors) = (graph.readers(), graph.body.pinned(), &mut graph.tensors);
        for (&id, range) in self.0.iter().filter(|it| !pinned.contains(it.0)) {
            let unpacks =
                |it: &TensorId| unpacking.contains(it) && tensors[*it].ty.element.is_float();
            let Some(readers) = readers.get(&id).filter(|all| all.iter().all(unpacks)) else {
                continue;
            };
            let data = tensors.data(id, weights).expect("it is a constant");
            if (data.len() as i64) < FEWEST_ELEMENTS || data.len() % 2 == 1 {
                continue;
            }
            let nibble = |byte: u8| byte.wrapping_sub(range.least as u8);
            let pairs =
                data.as_chunks().0.iter().map(|&[low, high]| nibble(low) | nibble(high) << 4);
            let ty = TensorType { element: I8, shape: vec![(data.len() as i64 / 2).into()] };
            let definition = weights.define(&ty, pairs.collect::<Vec<u8>>().into());
            let packed = tensors.add(ty, definition, Vec::new());
            for &reader in readers {
                let nest =
                    tensors.nest(reader).with_loads(|body, tensor, at, element| match tensor {
                        _ if tensor != id => body.load(tensor, at, element),
                        _ => unpacked(body, packed, &tensors.position(id, &at), range.least as i64),
                    });
                tensors.set_nest(reader, nest);
            }
        }
    }
}

fn unpacked(body: &mut Body, packed: TensorId, position: &Index, least: i64) -> TermId {
    let byte = body.load(packed, vec![position.quotient(2)], I8);
    let sides = [body.apply_as(ExtUI, &[byte], I32), body.position(position.remainder(2) * 4)];
    let shifted = body.apply(ShrUI, &sides);
    let nibble = body.apply_number(And, shifted, 15);
    let value = body.apply_number(AddI, nibble, least);
    body.convert(value, I8)
}

/// Added to the bits of this f32, an integer of up to 22 bits is added to its value.
const MAGIC: f32 = (3 << 22) as f32;

/// With two additions for each conversion of a small integer, which NVIDIA's GPUs do four to eight times
/// as fast, and without the casts that change no whole number so small.
pub fn with_fast_conversions(nest: &Nest) -> Nest {
    // An MMA takes its factors before they are widened.
    let is_needed = |nest: &Nest, term: TermId| {
        nest.operation.kind() == Kind::Contract
            && factors(nest).is_some_and(|it| it.contains(&term))
    };
    let known = ranges(nest, |_| None);
    let nest = nest.with_terms(|body, old, new| {
        let Term::Apply { op: op @ (ExtSI | ExtUI), args } = nest.term(old) else { return new };
        let Term::Apply { op: TruncI, args: wide } = nest.term(args[0]) else { return new };
        let fits =
            known[wide[0]] == known[args[0]] && (*op == ExtSI || known[old] == known[args[0]]);
        let is_wide = nest.terms[args[0]].1 != I1 && nest.terms[wide[0]].1 == nest.terms[old].1;
        uncast(body, new).filter(|_| fits && is_wide && !is_needed(nest, old)).unwrap_or(new)
    });

    let (known, mut copies) = (ranges(&nest, |_| None), Vec::new());
    let is_small =
        |term: TermId| known[term].is_some_and(|it| Range::new(-1 << 20, 1 << 20).contains(it));
    let is_natural = |term: TermId| known[term].is_some_and(|it| it.least >= 0);
    nest.with_terms(|body, old, new| {
        let raised = |body: &mut Body, term: TermId| {
            let wide = body.convert(copies[term], I32);
            let bits = body.apply_number(
                if is_natural(term) { Or } else { AddI },
                wide,
                MAGIC.to_bits().into(),
            );
            body.apply_as(Bitcast, &[bits], F32)
        };
        let own = match nest.term(old) {
            Term::Apply { op: op @ (SIToFP | UIToFP), args }
                if is_small(args[0])
                    && (*op == SIToFP || is_natural(args[0]))
                    && nest.terms[args[0]].1 != I1
                    && nest.terms[old].1 != F64 =>
            {
                // A zero point joins the constant, once for its whole group.
                let is_exact = |all: &[TermId]| {
                    nest.terms[all[0]].1.bits() >= 32 && all.iter().all(|&it| is_small(it))
                };
                let sides = match nest.term(args[0]) {
                    Term::Apply { op: SubI, args } if is_exact(args) => {
                        [raised(body, args[0]), raised(body, args[1])]
                    }
                    Term::Apply { op: AddI, args }
                        if is_exact(args)
                            && let Term::Constant(by) = nest.term(args[1]) =>
                    {
                        [raised(body, args[0]), body.number(F32, MAGIC as i64 - by.as_int())]
                    }
                    _ => [raised(body, args[0]), body.number(F32, MAGIC as i64)],
                };
                let value = body.apply(SubF, &sides);
                body.convert(value, nest.terms[old].1)
            }
            Term::Apply { op: ExtF, args }
                if known[args[0]].is_some() && !is_needed(&nest, old) =>
            {
                uncast(body, new).unwrap_or(new)
            }
            _ => new,
        };
        copies.push(own);
        own
    })
}

/// What a term was before it was narrowed and widened again.
fn uncast(body: &Body, term: TermId) -> Option<TermId> {
    let Term::Apply { op: ExtF | ExtSI | ExtUI, args } = body.term(term) else { return None };
    let Term::Apply { op: TruncF | TruncI, args } = body.term(args[0]) else { return None };
    (body.element(args[0]) == body.element(term)).then_some(args[0])
}
