//! GEMVs, and the *tails* that finish their rows in the same kernel.
//!
//! A tail is a Map or an Update with a point for each row. It reads the GEMVs at that row, and perhaps at
//! its *twin*, as a rotary embedding does.

use itertools::Itertools;

use super::body::Body;
use super::contraction::factors;
use super::index::Index;
use super::nest::{Nest, Term, TermId};
use super::operation::Operation;
use super::scalar::ElementExt;
use super::size::Size;
use super::{TensorId, Tensors, build};

const FEWEST_ROWS: i64 = 8;

/// A longer row is better split over workgroups.
const COLUMNS: std::ops::RangeInclusive<i64> = 32..=1 << 15;

/// A thread holds a sum of each GEMV that a tail reads.
const MOST_IN_PART: usize = 4;

/// A kernel with fewer tensors has no room for several GEMVs.
pub const ROOMY: usize = 16;

/// A sum of products of fixed size, of one vector and a matrix that has no element twice.
#[derive(Clone, Copy)]
pub struct Gemv {
    pub vector: TermId,
    pub matrix: TermId,
    /// The load of the matrix's biggest tensor.
    pub stream: TermId,
    pub rows: i64,
    pub columns: i64,
}

impl Gemv {
    pub fn of(tensors: &Tensors, nest: &Nest) -> Option<Gemv> {
        let mut sides = factors(nest).filter(|_| matches!(nest.operation, Operation::Reduce(_)))?;
        let [rows, columns] =
            [&nest.shape[..], nest.reduced()].map(|it| it.iter().product::<Size>().as_fixed());
        let (rows, columns) = (rows?, columns?);
        (rows >= FEWEST_ROWS && COLUMNS.contains(&columns)).then_some(())?;
        let has_rows = |&side: &TermId| (0..nest.shape.len()).any(|it| nest.depends_on(side, it));
        sides.sort_by_key(has_rows);
        let [vector, matrix] = sides;
        let stored = |(id, _): (TermId, _)| match nest.term(id) {
            Term::Load { tensor, .. } => Some((id, &tensors[*tensor].ty)),
            _ => None,
        };
        let loads = nest.reached_from(matrix).into_iter().filter_map(stored);
        let (stream, ty) = loads.max_by_key(|(_, ty)| ty.bytes().typical())?;
        // An integer may hold several weights, of two bits or more.
        let packed = if ty.element.is_float() { 1 } else { i64::from(ty.element.bits()) / 2 };
        let is_whole = ty.count().as_fixed()?.saturating_mul(packed) >= rows * columns;
        let gemv = Gemv { vector, matrix, stream, rows, columns };
        (is_whole && !has_rows(&vector) && has_rows(&stream)).then_some(gemv)
    }

    /// The vector, as a Map of one axis.
    pub fn vector_of(self, nest: &Nest) -> Nest {
        build(&[self.columns.into()], Operation::Map, |body, at| {
            body.copy_term(nest, self.vector, &point(nest, &0.into(), &at[0]))
        })
    }
}

/// The loops of a reduction, at a row and a column.
pub fn point(nest: &Nest, row: &Index, column: &Index) -> Vec<Index> {
    [row.unflatten(&nest.shape), column.unflatten(nest.reduced())].concat()
}

/// What a tail writes, as a Map. For an Update, its root is the tuple of the update and the index.
pub fn written(tail: &Nest) -> Nest {
    let Operation::Update(update) = tail.operation else { return tail.clone() };
    build(&update.domain(&tail.shape), Operation::Map, |body, at| {
        let [_, index, value] = tail.named_parts();
        let parts = [value, index].map(|it| body.copy_term(tail, it, &update.loops_at(at)));
        body.tuple(parts.into(), tail.element())
    })
}

/// Which rows a thread finishes together: a *unit*.
#[derive(Clone, Copy, PartialEq)]
pub enum Twins {
    None,
    Apart(i64),
}

impl Twins {
    /// The rows in a unit.
    pub fn count(self) -> i64 {
        if self == Twins::None { 1 } else { 2 }
    }

    pub fn row(self, unit: &Index, twin: i64) -> Index {
        match self {
            Twins::None => unit.clone(),
            Twins::Apart(by) => unit.quotient(by) * (2 * by) + twin * by + unit.remainder(by),
        }
    }
}

/// GEMVs of one height, and the tails that read them. No other tail does.
#[derive(Clone)]
pub struct Part {
    pub gemvs: Vec<TensorId>,
    /// By their numbers.
    pub tails: Vec<usize>,
    pub twins: Twins,
}

impl Part {
    /// What a tail has `written` at one twin of each unit. Its arguments are each GEMV's sums for the
    /// unit's rows. `None` if it reads any other row.
    pub fn finishing(&self, tensors: &Tensors, written: &Nest, twin: i64) -> Option<Nest> {
        let (rows, count) = (written.shape.iter().product::<Size>(), self.twins.count());
        let block = if let Twins::Apart(by) = self.twins { 2 * by } else { 1 };
        let is_as_high = |&id: &TensorId| tensors[id].ty.count() == rows;
        (rows.divided(block).is_some() && self.gemvs.iter().all(is_as_high)).then_some(())?;
        let nest = build(&[rows.floor_div(count)], Operation::Map, |body, unit| {
            let mut load = |body: &mut Body, tensor: TensorId, at: Vec<Index>, element| {
                let is_read =
                    |&it: &i64| self.twins.row(&unit[0], it) == tensors.position(tensor, &at);
                let number = self.gemvs.iter().position(|&id| id == tensor);
                match number.and_then(|it| Some(it as i64 * count + (0..count).find(is_read)?)) {
                    Some(sum) => body.argument(sum as usize, element),
                    None => body.load(tensor, at, element),
                }
            };
            body.copy(written, &self.twins.row(&unit[0], twin).unflatten(&written.shape), &mut load)
        });
        let is_closed = nest.loads().all(|(id, _)| !self.gemvs.contains(&id));
        is_closed.then_some(nest)
    }
}

/// Divides the work by what the tails have `written`, or gives the number of the first that fits no part.
pub fn parts(tensors: &Tensors, gemvs: &[TensorId], written: &[Nest]) -> Result<Vec<Part>, usize> {
    let mut parts: Vec<Part> = Vec::new();
    for (number, tail) in written.iter().enumerate() {
        let read: Vec<TensorId> =
            tail.loads().map(|it| it.0).filter(|id| gemvs.contains(id)).collect();
        let joined: Vec<Part> =
            parts.extract_if(.., |it| it.gemvs.iter().any(|id| read.contains(id))).collect();
        let gemvs =
            joined.iter().flat_map(|it| it.gemvs.clone()).chain(read).unique().collect_vec();
        let tails = joined.iter().flat_map(|it| it.tails.clone()).chain([number]).collect_vec();
        // Twins are neighbours, or else the halves of an axis.
        let extents = tails.iter().flat_map(|&it| &written[it].shape);
        let halves = extents.filter_map(|it| it.divided(2)?.as_fixed()).chain([1]).unique();
        let fits = |part: &Part| {
            let mut all = tails.iter().cartesian_product(0..part.twins.count());
            all.all(|(&tail, twin)| part.finishing(tensors, &written[tail], twin).is_some())
        };
        let mut choices = [Twins::None].into_iter().chain(halves.map(Twins::Apart));
        let part = choices.find_map(|twins| {
            Some(Part { gemvs: gemvs.clone(), tails: tails.clone(), twins }).filter(fits)
        });
        parts.push(part.filter(|_| (1..=MOST_IN_PART).contains(&gemvs.len())).ok_or(number)?);
    }
    Ok(parts)
}
