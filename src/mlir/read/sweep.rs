//! Reads an Aggregate, a Scan, a Sort or an Update from its meaning. The operands of the last sweep lead
//! to its parts.

use super::nest::{read_combiner, read_nest};
use super::{Reader, signless_type};
use crate::graph::body::Body;
use crate::graph::index::Index;
use crate::graph::nest::{Nest, TermId};
use crate::graph::operation::{Aggregate, Kind, Operation, Repeats, Scan, Sort, Update};
use crate::graph::scalar::{Element, ElementExt, ScalarOp};
use crate::graph::size::Size;
use crate::graph::sweep::along;
use crate::mlir::{Attr, BlockRef, Value};

pub fn read_sweeps<'c>(
    reader: &Reader<'c>,
    block: BlockRef<'c>,
    name: &str,
    mark: Attr,
) -> Option<Nest> {
    let kinds = [Kind::Reduce, Kind::Scan, Kind::Sort, Kind::Update];
    let kind = kinds.into_iter().find(|kind| kind.name() == name)?;
    let yielded = *block.ops().last()?.operands().first()?;
    let last = yielded.defining_op().filter(|op| op.is("linalg.generic"))?;
    let (operands, ty) = (last.operands(), signless_type(yielded).ok()?);
    let (rank, first) = (ty.shape.len(), signless_type(operands[0]).ok()?.shape);
    let axis = mark.field("axis").and_then(Attr::int).and_then(|axis| usize::try_from(axis).ok());
    let axis = axis.filter(|&axis| axis < rank && first.len() == rank);
    let own = |count: usize| (0..count).collect::<Vec<usize>>();

    let (operation, parts): (_, Vec<(Value, Vec<usize>)>) = match (kind, &operands[..]) {
        (Kind::Sort, &[counts, value, _]) => {
            let (axis, is_descending) = (axis?, mark.field("descending").is_some());
            let key = *counts.defining_op()?.operands().first()?;
            let sort = Sort { axis, length: first[axis], is_descending };
            (Operation::Sort(sort), [key, value].map(|it| (it, along(rank, axis, rank))).into())
        }
        (Kind::Update, &[index, update, old]) => {
            let repeats = match (mark.field("combiner"), mark.field("unique")) {
                (Some(name), _) => {
                    Repeats::Combined(ScalarOp::from_spelling(&name.string()?, None)?)
                }
                (None, Some(_)) => Repeats::Absent,
                (None, None) => Repeats::LastWins,
            };
            let (axis, read) = (axis?, along(rank, axis?, rank));
            let parts = vec![(old, own(rank)), (index, read.clone()), (update, read)];
            (Operation::Update(Update { axis, count: first[axis], repeats }), parts)
        }
        (Kind::Reduce | Kind::Scan, _) if operands.len() == 2 * last.results().len() => {
            let (values, starts) = operands.split_at(operands.len() / 2);
            let identity =
                starts.iter().map(|it| read_nest(reader, it.defining_op()?).ok()?.as_splat());
            let combiner = read_combiner(reader, last, identity.collect::<Option<_>>()?)?;
            let result = last.results().iter().position(|&it| it == yielded)?;
            let operation = match kind {
                Kind::Scan => Operation::Scan(Scan { axis: axis?, combiner, result }),
                _ => Operation::Aggregate(Aggregate {
                    extents: first.get(rank..)?.to_vec(),
                    combiner,
                    result,
                }),
            };
            (operation, values.iter().map(|&it| (it, own(first.len()))).collect())
        }
        _ => return None,
    };
    let (extents, mut body) = ([&ty.shape, operation.inner_extents()].concat(), Body::default());
    let terms =
        parts.into_iter().map(|(value, axes)| part(reader, &mut body, value, &extents, &axes));
    let terms: Vec<TermId> = terms.collect::<Option<_>>()?;
    let elements: Vec<Element> = terms.iter().map(|&it| body.element(it)).collect();
    let root = body.tuple(terms, ty.element);
    takes(&operation, &elements, ty.element).then(|| body.finish(root, ty.shape, operation))
}

/// The element of a part, which runs over these loops.
fn part<'c>(
    reader: &Reader<'c>,
    body: &mut Body,
    value: Value<'c>,
    extents: &[Size],
    axes: &[usize],
) -> Option<TermId> {
    let (ty, loops) = (signless_type(value).ok()?, Index::loops(extents));
    ty.shape.iter().eq(axes.iter().map(|&axis| &extents[axis])).then_some(())?;
    let at: Vec<Index> = axes.iter().map(|&axis| loops[axis].clone()).collect();
    // Upstream drops a map that only copies.
    if let Ok(tensor) = reader.id(value) {
        return Some(body.load(tensor, at, ty.element));
    }
    let nest = read_nest(reader, value.defining_op()?).ok().filter(Nest::is_map)?;
    Some(body.copy_term(&nest, nest.root(), &at))
}

/// Whether the operation has parts of these types, for a result of that one.
fn takes(operation: &Operation, parts: &[Element], result: Element) -> bool {
    use Element::{F32, F64, I32, I64};
    match (operation, parts) {
        (Operation::Sort(_), &[F32 | F64 | I32 | I64, value]) => value == result,
        (
            Operation::Update(Update { repeats: Repeats::Combined(op), .. }),
            &[_, I32 | I64, update],
        ) => {
            op.accepts(&[update; 2], update)
                && op.identity(update).is_some()
                && update.is_float() == result.is_float()
        }
        (Operation::Update(_), &[_, I32 | I64, update]) => update == result,
        _ => operation.combined().is_some_and(|(combiner, _)| combiner.elements() == parts),
    }
}
