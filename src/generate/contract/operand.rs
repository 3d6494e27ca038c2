//! One factor of a contraction, and its way from global memory into shared tiles.

use super::tile::{Form, Tile};
use crate::generate::kernel::{Condition, Kernel};
use crate::generate::matrix::Side;
use crate::generate::site::Site;
use crate::generate::warpgroups::TensorMap;
use crate::graph::TensorId;
use crate::graph::contraction::Contraction;
use crate::graph::index::{Atom, Index, Var, compose};
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::scalar::Element;
use crate::graph::size::Size;
use crate::mlir::Value;

/// A factor as a matrix. "Across" is the result's rows for the left one, its columns for the right.
#[derive(Clone)]
pub struct Factor<'n> {
    nest: &'n Nest,
    contraction: &'n Contraction,
    pub side: Side,
    term: TermId,
    pub element: Element,
    /// Its extent across, and in depth.
    extents: [Size; 2],
    /// Whether memory runs along the depth.
    pub along_depth: bool,
    /// The biggest tensor that it loads.
    pub tensor: Option<TensorId>,
    /// How many elements one asynchronous copy moves, if it can be copied.
    pub copy_width: Option<i64>,
}

impl<'n> Factor<'n> {
    pub fn new(
        k: &mut Kernel,
        nest: &'n Nest,
        contraction: &'n Contraction,
        side: Side,
        term: TermId,
    ) -> Factor<'n> {
        let [batches, rows, columns, depth] = contraction.sizes();
        let extents = [if side == Side::Left { rows } else { columns }, depth];
        let element = nest.terms[term].1;
        let mut factor = Factor {
            nest,
            contraction,
            side,
            term,
            element,
            extents,
            along_depth: true,
            tensor: None,
            copy_width: None,
        };

        let any = Index::loops(&[batches, extents[0], extents[1]]);
        let point = factor.point(&any[0], &any[1], &any[2]);
        let loads = nest.reached_from(term).into_iter().filter_map(|(id, _)| match nest.term(id) {
            Term::Load { tensor, at } => Some((
                k.tensors[*tensor].ty.count().typical(),
                k.tensors.position(*tensor, at),
                *tensor,
            )),
            _ => None,
        });
        if let Some((_, position, tensor)) = loads.max() {
            k.tensor_names.insert(tensor, if side == Side::Left { "lhs" } else { "rhs" });
            factor.tensor = Some(tensor);
            let [across, deep] = [1, 2].map(|axis| position.at(&point).stride(axis).abs());
            factor.along_depth = across == 0 || (deep != 0 && deep <= across);
        }
        if k.machine.async_copy {
            let widths = [16, 8, 4].into_iter().map(|bytes| bytes / element.bytes() as i64);
            factor.copy_width =
                widths.into_iter().find(|&width| factor.can_copy(k, batches, width));
        }
        factor
    }

    /// Of tiles that keep its direction.
    pub fn form(&self, size: [i64; 2], stages: i64, for_matrix_units: bool) -> Form {
        Form {
            element: self.element,
            along_depth: self.along_depth,
            size,
            stages,
            for_matrix_units,
            skew: 1,
        }
    }

    fn point(&self, batch: &Index, across: &Index, depth: &Index) -> Vec<Index> {
        let zero = Index::from(0);
        self.contraction.point(if self.side == Side::Left {
            [batch, across, &zero, depth]
        } else {
            [batch, &zero, across, depth]
        })
    }

    /// `[across, depth]` from `[outer, inner]`, and the other way round.
    fn turned<T>(&self, [first, second]: [T; 2]) -> [T; 2] {
        if self.along_depth { [first, second] } else { [second, first] }
    }

    /// The tensor, position and condition of the element at `point`, if it is a load or else zero.
    fn source(&self, k: &Kernel, point: &[Index]) -> Option<(TensorId, Index, Condition)> {
        let is_zero = |id: &TermId| matches!(self.nest.term(*id), Term::Constant(value) if value.as_int() == 0);
        let (load, when) = match self.nest.term(self.term) {
            Term::Choose { when, then, otherwise } if is_zero(otherwise) => {
                (self.nest.term(*then), &when[..])
            }
            other => (other, &[][..]),
        };
        let Term::Load { tensor, at } = load else { return None };
        let is_plain = !at.iter().chain(when).any(Index::is_computed);
        is_plain.then(|| {
            (*tensor, k.tensors.position(*tensor, &compose(at, point)), compose(when, point))
        })
    }

    /// As matrices with strides that tensor copies can take, and whether they run along the depth.
    pub fn tensor_map(&self, k: &Kernel, batches: Size) -> Option<(TensorMap, bool)> {
        let any = Index::loops(&[batches, self.extents[0], self.extents[1]]);
        let (tensor, position, when) = self.source(k, &self.point(&any[0], &any[1], &any[2]))?;
        let mut strides = [None; 3];
        for (atom, scale) in position.terms() {
            let Atom::Var(Var::Loop(axis), _) = atom else { return None };
            strides[*axis] = Some(*scale);
        }
        let ([outer, inner], [line, step]) =
            (self.turned(self.extents), self.turned([strides[1]?, strides[2]?]));
        let (count, matrix) =
            strides[0].map_or((1.into(), line * outer), |stride| (batches, stride));
        let (offset, vector) = (position.offset().as_fixed()?, k.vector_width(self.element));
        let is_aligned =
            [line, matrix, offset.into()].iter().all(|it| it.alignment(vector) == vector);
        let is_nested = step == 1 && line.is_at_least(inner) && matrix.is_at_least(line * outer);
        let map =
            TensorMap { tensor, offset, sizes: [inner, outer, count], strides: [line, matrix] };
        (when.is_empty() && is_aligned && is_nested).then_some((map, self.along_depth))
    }

    /// Whether every run of `width` elements is contiguous, aligned, and padding or not as a whole.
    fn can_copy(&self, k: &Kernel, batches: Size, width: i64) -> bool {
        let [outer, inner] = self.turned(self.extents);
        let any = Index::loops(&[batches, outer, inner.floor_div(width)]);
        let lane = |lane: i64| {
            let [across, depth] = self.turned([any[1].clone(), &any[2] * width + lane]);
            self.source(k, &self.point(&any[0], &across, &depth))
        };
        lane(0).is_some_and(|(tensor, first, when)| {
            inner.alignment(width) == width
                && first.is_multiple_of(width)
                && (1..width).all(|i| lane(i) == Some((tensor, &first + i, when.clone())))
        })
    }
}

/// Brings a factor's tiles to shared memory.
pub struct Loader<'n, 'c> {
    pub factor: Factor<'n>,
    pub tile: Tile<'c>,
    /// A tile's extent across, and in depth.
    size: [i64; 2],
    /// How far apart tiles start, across.
    step: i64,
    vector: i64,
    threads: i64,
    thread: Index,
    batch: Index,
}

impl<'n, 'c> Loader<'n, 'c> {
    pub fn new(
        k: &mut Kernel<'_, 'c>,
        name: &'static str,
        factor: Factor<'n>,
        form: Form,
        (thread, threads): (&Index, i64),
        batch: &Index,
    ) -> Self {
        let (tile, vector) = (Tile::new(k, name, form), k.vector_width(factor.element));
        let (thread, batch) = (thread.clone(), batch.clone());
        Loader { factor, tile, size: form.size, step: form.size[0], vector, threads, thread, batch }
    }

    /// With tiles that start `step` apart, and so may overlap.
    pub fn stepping(self, step: i64) -> Self {
        Loader { step, ..self }
    }

    /// Elements that a thread moves at once, and how many of them are in or out of range together.
    fn unit(&self) -> (i64, i64) {
        let run = self
            .factor
            .copy_width
            .unwrap_or(self.factor.turned(self.factor.extents)[1].alignment(self.vector));
        (run.max(self.tile.buffer.ty.width), run)
    }

    /// Where this thread's units start in the tile, as `[outer, inner]`.
    fn places(&self) -> Vec<[Index; 2]> {
        let (unit, line) = (self.unit().0, self.factor.turned(self.size)[1]);
        let place = |step: i64| {
            let start = (&self.thread + step * self.threads) * unit;
            [start.quotient(line), start.remainder(line)]
        };
        (0..self.size[0] * self.size[1] / unit / self.threads).map(place).collect()
    }

    fn slot(&self, stage: &Index, place: [Index; 2]) -> Index {
        let [across, depth] = self.factor.turned(place);
        self.tile.position(stage, across, depth)
    }

    /// The nest's points for a run, and the condition that its depth exists. Past the last row or
    /// column any values will do, since their sums are dropped; past the depth only zeros will.
    fn run(
        &self,
        k: &mut Kernel<'_, 'c>,
        [tile, round]: [&Index; 2],
        place: [Index; 2],
    ) -> (Vec<Vec<Index>>, Condition) {
        let (factor, run) = (&self.factor, self.unit().1);
        let ([across, depth], steps) = (factor.turned(place), factor.turned([1, run]));
        let (across, _) = k.clamp(
            (tile * self.step + across).quotient(steps[0]),
            factor.extents[0].floor_div(steps[0]),
        );
        let (depth, inside) = k.clamp(
            (round * self.size[1] + depth).quotient(steps[1]),
            factor.extents[1].floor_div(steps[1]),
        );
        k.name(&across, if factor.side == Side::Left { "row" } else { "column" });
        k.name(&depth, "depth");
        let point = |lane: i64| {
            let [i, j] = factor.turned([0, lane]);
            factor.point(&self.batch, &(&across * steps[0] + i), &(&depth * steps[1] + j))
        };
        ((0..run).map(point).collect(), inside)
    }

    /// How many values [`Loader::fetch`] returns.
    pub fn held(&self) -> usize {
        if self.factor.copy_width.is_some() {
            0
        } else {
            (self.size[0] * self.size[1] / self.threads) as usize
        }
    }

    /// Starts tile number `tile` across, of a round, on its way. What is not copied comes back in registers, for `put`.
    pub fn fetch(
        &self,
        k: &mut Kernel<'_, 'c>,
        tile: &Index,
        round: &Index,
        stage: &Index,
    ) -> Vec<Value<'c>> {
        let (factor, (unit, run)) = (&self.factor, self.unit());
        let mut held = Vec::new();
        for [outer, inner] in self.places() {
            for start in (0..unit).step_by(run as usize) {
                let place = [outer.clone(), &inner + start];
                let (points, inside) = self.run(k, [tile, round], place.clone());
                match factor.source(k, &points[0]).filter(|_| factor.copy_width.is_some()) {
                    Some((tensor, from, when)) => {
                        k.start_copy(
                            tensor,
                            &from,
                            &[inside, when].concat(),
                            self.tile.buffer,
                            &self.slot(stage, place),
                            run,
                        );
                    }
                    None => held.extend(k.or_zeros(&inside, factor.element, run as usize, |k| {
                        Site::new(points).evaluate(k, factor.nest, factor.term)
                    })),
                }
            }
        }
        held
    }

    pub fn put(&self, k: &mut Kernel<'_, 'c>, stage: &Index, held: &[Value<'c>]) {
        for (place, values) in self.places().into_iter().zip(held.chunks(self.unit().0 as usize)) {
            k.write(self.tile.buffer, &self.slot(stage, place), values);
        }
    }
}
