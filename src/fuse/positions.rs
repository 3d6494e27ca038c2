//! Finds positions in constants, and makes plain Updates of what changes a tensor only at a few.

use std::collections::HashMap;

use crate::error::Result;
use crate::graph::body::Body;
use crate::graph::index::{Index, Var};
use crate::graph::nest::{Access, Nest, Term, TermId};
use crate::graph::operation::{Operation, Repeats, Update};
use crate::graph::scalar::Element::{I1, I32, I64};
use crate::graph::scalar::Scalar;
use crate::graph::scalar::ScalarOp::*;
use crate::graph::size::Size;
use crate::graph::weights::Weights;
use crate::graph::{Definition, TensorId, Tensors, build};
use crate::mlir::Op;
use crate::session::Session;

use super::simplify::simplify_block;

/// An Update pays if it leaves so many times as much as it writes.
const LEAST_SPARED: i64 = 4;

pub fn find_positions<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    session.rewrite_if(module, |graph| {
        let (weights, mut tables) = (session.weights.borrow(), HashMap::new());
        let (nests, tensors, mut changed) = (graph.body.nests(), &mut graph.tensors, false);
        for &id in &nests {
            if let Some(nest) = without_tables(tensors, &weights, &tensors.nest(id), &mut tables) {
                tensors.set_nest(id, nest);
                changed = true;
            }
        }
        if changed {
            simplify_block(tensors, &graph.body);
        }
        for id in nests {
            let nest = tensors.nest(id);
            let found = match nest.operation {
                Operation::Map => inserted(tensors, &nest).or_else(|| selected(tensors, &nest)),
                Operation::Update(it) => {
                    let inlined = with_own_indices(tensors, &nest, it);
                    counted(tensors, inlined.as_ref().unwrap_or(&nest), it).or(inlined)
                }
                _ => None,
            };
            changed |= found.is_some();
            found.into_iter().for_each(|update| tensors.set_nest(id, update));
        }
        changed
    })
}

/// A constant whose values follow from their positions.
#[derive(Clone, Copy)]
enum Table {
    /// It counts up from this.
    Count(i64),
    /// A matrix with one value up to a diagonal, and another beyond it.
    Triangle { diagonal: i64, below: Scalar, above: Scalar },
}

impl Table {
    fn of(tensors: &Tensors, weights: &Weights, id: TensorId) -> Option<Table> {
        let (ty, data) = (&tensors[id].ty, tensors.data(id, weights)?);
        let (count, columns) = (ty.count().fixed(), ty.shape.last()?.fixed());
        let value = |at: i64| Scalar::read(ty.element, &data, at as usize);
        let first = value(0).as_int();
        let counts = |at: i64| value(at).as_int() == first + at;
        if matches!(ty.element, I32 | I64)
            && first.unsigned_abs() < 1 << 20
            && (0..count).all(counts)
        {
            return (count < 1 << 30).then_some(Table::Count(first));
        }
        let (below, above, size) = (value(0), value(columns - 1), ty.element.bytes());
        let diagonal = (0..columns).rfind(|&at| value(at) == below).filter(|_| below != above)?;
        // Each row is a window of this line.
        let rows = Some(count / columns).filter(|&it| it > 1 && it <= 2 * columns)?;
        let mut line = Vec::new();
        (1 - rows..columns)
            .for_each(|at| if at <= diagonal { below } else { above }.append_to(&mut line));
        let follows = |(row, values): (i64, &[u8])| {
            line[(rows - 1 - row) as usize * size..].starts_with(values)
        };
        let is_triangle = (0..).zip(data.chunks(columns as usize * size)).all(follows);
        is_triangle.then_some(Table::Triangle { diagonal, below, above })
    }
}

/// A count is worth spelling out in arithmetic, and a triangle where a value picks its row.
fn without_tables(
    tensors: &Tensors,
    weights: &Weights,
    nest: &Nest,
    tables: &mut HashMap<TensorId, Option<Table>>,
) -> Option<Nest> {
    let compares = |(term, _): &(Term, _)| {
        matches!(term, Term::Apply { op: EqI | NeI | GtI | GeI | AddI | SubI, .. })
    };
    let mut table = |tensor: TensorId, at: &[Index]| {
        let (is_gather, element) = (at.iter().any(Index::is_computed), tensors[tensor].ty.element);
        let is_compared = matches!(element, I32 | I64) && nest.terms.iter().any(compares);
        let is_weight = matches!(tensors[tensor].definition, Definition::Weight(_));
        (is_weight && nest.is_map() && (is_gather || is_compared)).then_some(())?;
        let table = (*tables.entry(tensor).or_insert_with(|| Table::of(tensors, weights, tensor)))?;
        (is_gather != matches!(table, Table::Count(_))).then_some(table)
    };
    nest.loads().any(|(tensor, at)| table(tensor, at).is_some()).then_some(())?;
    Some(nest.with_loads(|body, tensor, at, element| {
        let position = tensors.position(tensor, &at);
        match table(tensor, &at) {
            Some(Table::Count(first)) => {
                let value = body.position(position + first);
                body.convert(value, element)
            }
            Some(Table::Triangle { diagonal, below, above }) => {
                let columns = tensors.shape(tensor)[at.len() - 1];
                let sides = [position.quotient(columns) + diagonal, position.remainder(columns)];
                let sides = sides.map(|it| body.position(it));
                let choice = [body.apply(GeI, &sides), body.constant(below), body.constant(above)];
                body.apply(Select, &choice)
            }
            None => body.load(tensor, at, element),
        }
    }))
}

fn is_whole(tensors: &Tensors, nest: &Nest, term: TermId) -> bool {
    matches!(nest.term(term), Term::Load { tensor, at } if tensors.is_own_point(nest, *tensor, at))
}

/// `place` gives the index of an update, and the point of `nest` at which `new` is its value.
fn update(
    nest: &Nest,
    [old, new]: [TermId; 2],
    (axis, count): (usize, Size),
    place: impl FnOnce(&mut Body, &[Index], &Index) -> (TermId, Index),
) -> Option<Nest> {
    let spares = nest.shape[axis].typical() >= LEAST_SPARED * count.as_fixed()?;
    let operation = Operation::Update(Update { axis, count, repeats: Repeats::Absent });
    spares.then(|| {
        build(&nest.shape, operation, |body, loops| {
            let (own, inner) = loops.split_at(nest.shape.len());
            let (mut point, (index, at)) = (own.to_vec(), place(body, own, &inner[0]));
            point[axis] = at;
            let parts =
                vec![body.copy_term(nest, old, own), index, body.copy_term(nest, new, &point)];
            body.tuple(parts, nest.element())
        })
    })
}

/// Whether it is a little arithmetic on integers.
fn is_indices(tensors: &Tensors, id: TensorId) -> bool {
    let is_integer = |(_, element): &(Term, _)| matches!(element, I1 | I32 | I64);
    tensors
        .try_nest(id)
        .is_some_and(|it| it.is_map() && it.size() <= 16 && it.terms.iter().all(is_integer))
}

/// Indices that whole rows of updates share are cheaper to work out again than to launch a kernel for.
fn with_own_indices(tensors: &Tensors, nest: &Nest, update: Update) -> Option<Nest> {
    let updates = update.domain(&nest.shape).iter().product::<Size>().typical();
    let is_inlined =
        |id: TensorId| is_indices(tensors, id) && 2 * tensors[id].ty.count().typical() <= updates;
    let new = tensors
        .expanded(nest, &is_inlined)
        .filter(|it| it != nest && it.size() <= nest.size() + 24)?;
    (new.loads().count() <= nest.loads().count() + 2).then_some(new)
}

/// Indices that count need no sort.
fn counted(tensors: &Tensors, nest: &Nest, update: Update) -> Option<Nest> {
    let own = build(&nest.extents(), Operation::Map, |body, at| {
        body.copy_term(nest, nest.parts()[1], at)
    });
    let own = tensors
        .expanded(&own, &|id| is_indices(tensors, id))
        .filter(|it| update.repeats == Repeats::LastWins && it.size() <= 24)?;
    let mut index = own.root();
    // PyTorch counts a negative index from the end.
    if let Term::Apply { op: Select, args } = own.term(index) {
        let wraps = |[plain, moved]: &[TermId; 2]| {
            let Term::Apply { op: AddI, args } = own.term(*moved) else { return false };
            args[0] == *plain
                && matches!(own.term(args[1]), Term::Constant(by) if update.count.is_at_most(by.as_int()) && by.as_int() < 1 << 31)
        };
        index = [[args[1], args[2]], [args[2], args[1]]].iter().find(|it| wraps(it))?[0];
    }
    let operation = Operation::Update(Update { repeats: Repeats::Absent, ..update });
    (own.slope(index, nest.shape.len(), &mut Vec::new())? != 0)
        .then(|| Nest { operation, ..nest.clone() })
}

/// A slice that is inserted at an offset which only a call shows.
fn inserted(tensors: &Tensors, nest: &Nest) -> Option<Nest> {
    let &Term::Choose { ref when, then, otherwise } = nest.term(nest.root()) else { return None };
    let [after, before] = &when[..] else { return None };
    let loops = Index::loops(&nest.shape);
    let is_offset =
        |it: &Index| it.as_constant().is_none() && !it.uses(|var| matches!(var, Var::Loop(_)));
    let axis = (0..loops.len()).find(|&axis| is_offset(&(&loops[axis] - after)))?;
    let count = (after + before).as_constant().filter(|&it| it >= 0)? + 1;
    let start = &loops[axis] - after;
    let mut with_start = nest.clone();
    with_start.terms.push((Term::Position(start.clone()), I32));
    let is_fixed = |&id: &TermId| (0..loops.len()).all(|axis| !nest.depends_on(id, axis));
    let is_plain = with_start.term(with_start.root()).index_terms().iter().all(is_fixed);
    (is_plain && is_whole(tensors, nest, otherwise)).then_some(())?;
    let found = update(nest, [otherwise, then], (axis, count.into()), |body, own, inner| {
        let first = body.copy_term(&with_start, with_start.root(), own);
        let at = body.term(first).indices().first().cloned().unwrap_or_default() + inner;
        (body.position(at.clone()), at)
    })?;
    // Its values are worked out where the index is out of range, too.
    let is_inside =
        |it: &Access| it.margins(tensors.shape(it.tensor)).iter().all(|it| it.is_at_least(0));
    let is_same = matches!(found.term(found.parts()[1]), Term::Position(_));
    (is_same && found.accesses().iter().all(is_inside)).then_some(found)
}

/// `where(position == index, new, old)`.
fn selected(tensors: &Tensors, nest: &Nest) -> Option<Nest> {
    let Term::Apply { op: Select, args } = nest.term(nest.root()) else { return None };
    (is_whole(tensors, nest, args[1]) || is_whole(tensors, nest, args[2])).then_some(())?;
    let is_smaller_mask = |id: TensorId| {
        tensors[id].ty.element == I1 && tensors[id].ty.count().typical() <= nest.count().typical()
    };
    let nest = tensors.expanded(nest, &is_smaller_mask)?;
    let Term::Apply { op: Select, args } = nest.term(nest.root()) else { return None };
    let (sides, [old, new]) = match nest.term(args[0]) {
        Term::Apply { op: EqI, args: sides } => (sides, [args[2], args[1]]),
        Term::Apply { op: NeI, args: sides } => (sides, [args[1], args[2]]),
        _ => return None,
    };
    let loops = Index::loops(&nest.shape);
    let axis_of = |mut term: TermId| {
        if let Term::Apply { op: ExtSI, args } = nest.term(term) {
            term = args[0];
        }
        let Term::Position(index) = nest.term(term) else { return None };
        loops.iter().position(|it| it == index)
    };
    let (axis, index) = (0..2).find_map(|it| Some((axis_of(sides[it])?, sides[1 - it])))?;
    let is_one = [index, new].iter().all(|&it| !nest.depends_on(it, axis));
    (is_one && matches!(nest.terms[index].1, I32 | I64) && is_whole(tensors, &nest, old))
        .then_some(())?;
    update(&nest, [old, new], (axis, 1.into()), |body, own, _| {
        (body.copy_term(&nest, index, own), 0.into())
    })
}
