//! A function of GEMVs, taken apart.

use std::rc::Rc;

use itertools::Itertools;

use crate::graph::gemv::{self, Gemv, Twins, point, written};
use crate::graph::index::{Index, Var, compose};
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::operation::{Operation, Repeats};
use crate::graph::size::gcd;
use crate::graph::{TensorId, Tensors, build};
use crate::plan::function::{Function, Member};
use crate::plan::update::copied;

/// A table that a weight indexes is kept in shared memory if it has no more entries.
const MOST_ENTRIES: i64 = 256;

pub struct Work {
    /// The members with one value, which the vector needs.
    pub scalars: Vec<Member>,
    /// A Map of the columns.
    pub vector: Nest,
    pub columns: i64,
    pub parts: Vec<Part>,
    pub tables: Vec<TensorId>,
}

/// What one range of workgroups does.
pub struct Part {
    pub matrices: Vec<Matrix>,
    pub twins: Twins,
    pub units: i64,
    pub tails: Vec<Tail>,
}

pub struct Matrix {
    /// A Map of rows and columns.
    pub nest: Nest,
    /// Where the load of its biggest tensor reads, and that tensor.
    pub position: Index,
    pub tensor: TensorId,
    /// Its greatest terms that load something and are the same in a group of columns, with that's length.
    pub scales: Vec<(TermId, i64)>,
}

pub struct Tail {
    pub result: TensorId,
    /// For each twin, a Map of the units as `Part::finishing` gives it, and the result's element.
    pub twins: Vec<(Nest, Vec<Index>)>,
    /// Of an Update, whose index replaces that of the element.
    pub axis: Option<usize>,
}

impl Work {
    pub fn of(tensors: &Tensors, f: &Function) -> Option<Rc<Work>> {
        let found =
            f.members.iter().filter_map(|(id, nest)| Some((*id, nest, Gemv::of(tensors, nest)?)));
        let gemvs = found.collect_vec();
        let vector = gemvs.iter().map(|(_, nest, it)| it.vector_of(nest)).all_equal_value().ok()?;
        let is_scalar = |(_, nest): &&Member| {
            nest.count() == 1
                && matches!(nest.operation, Operation::Map | Operation::Reduce(_))
                && nest.reduced().iter().all(|it| it.is_fixed())
        };
        let scalars = f.members.iter().take_while(is_scalar).cloned().collect_vec();
        let is_outer = |id: TensorId| f.nest(id).is_none();
        let is_known = |id: TensorId| is_outer(id) || scalars.iter().any(|it| it.0 == id);
        vector.loads().all(|it| is_known(it.0)).then_some(())?;

        let ids = gemvs.iter().map(|it| it.0).collect_vec();
        let tail = |member: TensorId| {
            let nest = f.nest(member)?;
            let own = match &nest.operation {
                _ if ids.contains(&member) => {
                    tensors.view(member, Index::loops(&nest.shape), &nest.shape)
                }
                Operation::Map => nest.clone(),
                Operation::Update(it) if it.repeats == Repeats::Absent => {
                    copied(tensors, nest).map(|_| written(nest))?
                }
                _ => return None,
            };
            let own = tensors.expanded(&own, &|id| !is_outer(id))?;
            own.loads().all(|(id, _)| is_outer(id) || ids.contains(&id)).then_some(())?;
            Some(own)
        };
        let written: Vec<Nest> =
            f.stores.iter().map(|it| tail(it.member)).collect::<Option<_>>()?;
        let part = |part: gemv::Part| {
            let matrix = |id: &TensorId| {
                let (_, nest, gemv) = gemvs.iter().find(|it| it.0 == *id)?;
                Some(Matrix::of(tensors, nest, *gemv)?)
                    .filter(|it| it.nest.loads().all(|it| is_outer(it.0)))
            };
            let units = tensors[part.gemvs[0]].ty.count().fixed() / part.twins.count();
            let tail = |&number: &usize| {
                let (store, own) = (&f.stores[number], &written[number]);
                let twin = |twin: i64| {
                    let at = part
                        .twins
                        .row(&Index::loops(&[units.into()])[0], twin)
                        .unflatten(&own.shape);
                    Some((part.finishing(tensors, own, twin)?, compose(&store.at, &at)))
                };
                let twins = (0..part.twins.count()).map(twin).collect::<Option<_>>()?;
                Some(Tail {
                    result: store.result,
                    twins,
                    axis: f.nest(store.member)?.operation.axis(),
                })
            };
            let matrices = part.gemvs.iter().map(matrix).collect::<Option<_>>()?;
            let tails = part.tails.iter().map(tail).collect::<Option<_>>()?;
            Some(Part { matrices, twins: part.twins, units, tails })
        };
        let parts = gemv::parts(tensors, &ids, &written).ok()?.into_iter().map(part);
        let parts: Vec<Part> = parts.collect::<Option<_>>()?;

        let loads = parts.iter().flat_map(|it| &it.matrices).flat_map(|it| it.nest.loads());
        let is_table = |(id, at): &(TensorId, &[Index])| {
            at.iter().any(Index::is_computed)
                && tensors[*id].ty.count().as_fixed().is_some_and(|it| it <= MOST_ENTRIES)
        };
        let tables = loads.filter(is_table).map(|it| it.0).unique().collect();
        Some(Rc::new(Work { scalars, columns: gemvs[0].2.columns, vector, parts, tables }))
    }

    pub fn matrices(&self) -> impl Iterator<Item = &Matrix> {
        self.parts.iter().flat_map(|it| &it.matrices)
    }

    /// The term of the vector before it is widened.
    pub fn narrow_vector(&self) -> TermId {
        unwidened(&self.vector, self.vector.root())
    }
}

impl Part {
    /// The sums of a unit.
    pub fn sums(&self) -> i64 {
        self.matrices.len() as i64 * self.twins.count()
    }
}

fn unwidened(nest: &Nest, term: TermId) -> TermId {
    match nest.term(term) {
        Term::Apply { op, args } if op.widens() => unwidened(nest, args[0]),
        _ => term,
    }
}

impl Matrix {
    fn of(
        tensors: &Tensors,
        gemv: &Nest,
        Gemv { matrix, stream, rows, columns, .. }: Gemv,
    ) -> Option<Matrix> {
        let part = |term: TermId| {
            build(&[rows.into(), columns.into()], Operation::Map, |body, at| {
                body.copy_term(gemv, term, &point(gemv, &at[0], &at[1]))
            })
        };
        let (nest, stream) = (part(matrix), part(stream));
        let Term::Load { tensor, at } = stream.term(stream.root()) else { return None };
        let mut groups: Vec<i64> = Vec::new();
        for (term, _) in &nest.terms {
            let own = term.indices().iter().map(|index| group(index, columns));
            let all = own.chain(term.operands().into_iter().map(|id| groups[id]));
            groups.push(all.fold(columns, gcd));
        }
        let (mut scales, mut pending) = (Vec::new(), vec![nest.root()]);
        let finest = group(&tensors.position(*tensor, at), columns);
        while let Some(id) = pending.pop() {
            let loads = |it: &(TermId, _)| matches!(nest.term(it.0), Term::Load { .. });
            if groups[id] > finest && nest.reached_from(id).iter().any(loads) {
                scales.push((unwidened(&nest, id), groups[id]));
            } else if !matches!(nest.term(id), Term::Choose { .. }) && !pending.contains(&id) {
                pending.extend(nest.term(id).operands());
                pending.sort();
                pending.dedup();
            }
        }
        let scales = scales.into_iter().unique().collect();
        Some(Matrix { position: tensors.position(*tensor, at), tensor: *tensor, nest, scales })
    }

    /// How many elements lie from the first to the last that so many neighbours along an axis load.
    pub fn span(&self, axis: usize, count: i64) -> Option<i64> {
        let mut extents = self.nest.shape.clone();
        extents[axis] = extents[axis].divided(count)?;
        let at = |step: i64| {
            let mut point = Index::loops(&extents);
            point[axis] = &point[axis] * count + step;
            self.position.at(&point)
        };
        let steps: Vec<i64> =
            (0..count).map(|it| (at(it) - at(0)).as_constant()).collect::<Option<_>>()?;
        steps.iter().minmax().into_option().map(|(least, most)| most - least + 1)
    }
}

/// The longest groups of columns in each of which an index has one value.
fn group(index: &Index, columns: i64) -> i64 {
    let is_one = |&length: &i64| {
        let loops = Index::loops(&[columns.into(), (columns / length).into(), length.into()]);
        let spread = index.substitute(&mut |var, extent| match var {
            Var::Loop(1) => &loops[1] * length + &loops[2],
            _ => Index::var(var, extent),
        });
        !spread.uses(|var| var == Var::Loop(2))
    };
    (1..=columns).rev().filter(|it| columns % it == 0).find(is_one).unwrap_or(1)
}
