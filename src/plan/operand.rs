//! An operand of an MMA as a batch of matrices, and how it can be copied to shared memory.

use std::rc::Rc;

use itertools::Itertools;

use super::context::Context;
use crate::graph::index::{Index, Var, compose};
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::operation::Operation;
use crate::graph::scalar::Element;
use crate::graph::size::Size;
use crate::graph::{TensorId, Tensors, build};
use crate::layout::copy::ASYNC_BYTES;
use crate::layout::tiling::PIECE_ROWS;
use crate::layout::{COLUMN, ROW};
use crate::target::Machine;

/// The loops of a nest that make a batch of matrices.
#[derive(Clone)]
pub struct Axes {
    pub batch: Vec<usize>,
    pub rows: Vec<usize>,
    pub columns: Vec<usize>,
}

impl Axes {
    pub fn new(batch: &[usize], rows: &[usize], columns: &[usize]) -> Axes {
        Axes { batch: batch.into(), rows: rows.into(), columns: columns.into() }
    }

    pub fn point(&self, nest: &Nest, batch: &Index, [row, column]: &[Index; 2]) -> Vec<Index> {
        nest.point(&[(&self.batch, batch), (&self.rows, row), (&self.columns, column)])
    }

    pub fn extents(&self, nest: &Nest) -> [Size; 2] {
        [nest.volume(&self.rows), nest.volume(&self.columns)]
    }

    /// The point whose loops 0, 1 and 2 are the batch, the row and the column.
    pub fn any_point(&self, nest: &Nest) -> Vec<Index> {
        let [rows, columns] = self.extents(nest);
        let any = Index::loops(&[nest.volume(&self.batch), rows, columns]);
        self.point(nest, &any[0], &[any[1].clone(), any[2].clone()])
    }
}

/// Its rows are M or N, and its columns K.
pub struct Operand {
    pub nest: Rc<Nest>,
    pub term: TermId,
    pub axes: Axes,
    pub element: Element,
    pub extents: [Size; 2],
    /// The axis along which memory runs.
    pub along: usize,
    /// The biggest tensor that it loads.
    pub tensor: Option<TensorId>,
    /// How many elements one `cp.async` moves, if that can copy it.
    pub async_width: Option<i64>,
    /// If TMA can copy it.
    pub tensor_map: Option<TensorMap>,
    /// If its rows come from several tensors: each one's first row, and how that is copied.
    pub pieces: Vec<(i64, Operand)>,
}

/// Matrices in a tensor. All is in elements, from the contiguous axis outwards.
pub struct TensorMap {
    pub tensor: TensorId,
    pub offset: i64,
    pub sizes: [Size; 3],
    pub strides: [Size; 2],
    /// The last coordinate, for the batch that is loop 0.
    pub matrix: Index,
}

/// An element that is in memory where no index of `when` is negative, and else zero.
#[derive(PartialEq)]
pub struct Source {
    pub tensor: TensorId,
    pub position: Index,
    pub when: Vec<Index>,
}

impl Operand {
    pub fn new(cx: Context, nest: &Rc<Nest>, term: TermId, axes: Axes) -> Operand {
        let (tensors, element) = (cx.tensors, nest.terms[term].1);
        let loads = nest.reached_from(term).into_iter().filter_map(|(id, _)| match nest.term(id) {
            Term::Load { tensor, at } => Some((
                tensors[*tensor].ty.count().typical(),
                tensors.position(*tensor, at),
                *tensor,
            )),
            _ => None,
        });
        let biggest = loads.max();
        let runs_down = biggest.as_ref().is_some_and(|(_, position, _)| {
            let position = position.at(&axes.any_point(nest));
            let [down, across] = [1, 2].map(|axis| position.pace(axis).abs());
            down != 0 && (across == 0 || across > down)
        });
        let mut operand = Operand {
            nest: nest.clone(),
            term,
            element,
            extents: axes.extents(nest),
            axes,
            along: if runs_down { ROW } else { COLUMN },
            tensor: biggest.map(|(.., tensor)| tensor),
            async_width: None,
            tensor_map: None,
            pieces: Vec::new(),
        };
        if cx.machine.async_copy {
            let widths = ASYNC_BYTES.map(|bytes| bytes / element.bytes() as i64);
            operand.async_width =
                widths.into_iter().find(|&width| operand.has_runs(tensors, width));
        }
        if cx.machine.has_tma {
            operand.tensor_map = operand.as_tensor_map(cx);
        }
        operand
    }

    /// With its pieces, if it has any that can each be copied in the background.
    pub fn in_pieces(self, cx: Context) -> Operand {
        let (nest, any) = (&self.nest, self.axes.any_point(&self.nest));
        let Some(rows) = self.extents[ROW].as_fixed().filter(|_| self.is_guarded()) else {
            return self;
        };
        let choices = nest.reached_from(self.term).into_iter().map(|(id, _)| nest.term(id));
        let tests = choices.filter(|it| matches!(it, Term::Choose { .. })).flat_map(Term::indices);
        let cuts = tests.filter_map(|it| it.at(&any).as_cut()).filter(|cut| cut.0 == 1 + ROW);
        let ends = cuts.map(|cut| cut.1.clamp(0, rows)).chain([0, rows]).sorted().dedup();
        let piece = |(start, end): (i64, i64)| {
            let shape = [nest.volume(&self.axes.batch), (end - start).into(), self.extents[COLUMN]];
            let own = Rc::new(build(&shape, Operation::Map, |body, at| {
                body.copy_term(
                    nest,
                    self.term,
                    &self.point(&at[0], &[&at[1] + start, at[2].clone()]),
                )
            }));
            (start, Operand::new(cx, &own, own.root(), Axes::new(&[0], &[1], &[2])))
        };
        let pieces: Vec<(i64, Operand)> = ends.tuple_windows().map(piece).collect();
        let suits = |(start, it): &(i64, Operand)| {
            start % PIECE_ROWS == 0 && it.async_width.is_some() && it.along == pieces[0].1.along
        };
        if pieces.len() < 2 || !pieces.iter().all(suits) {
            return self;
        }
        let Operand { along, async_width, .. } = pieces[0].1;
        Operand { along, async_width, pieces, ..self }
    }

    /// Its pieces, or else itself.
    pub fn sources(&self) -> Vec<&Operand> {
        if self.pieces.is_empty() {
            vec![self]
        } else {
            self.pieces.iter().map(|it| &it.1).collect()
        }
    }

    pub fn point(&self, batch: &Index, at: &[Index; 2]) -> Vec<Index> {
        self.axes.point(&self.nest, batch, at)
    }

    /// If the element at `point` takes no arithmetic.
    pub fn source(&self, tensors: &Tensors, point: &[Index]) -> Option<Source> {
        let nest = &self.nest;
        let is_zero =
            |id: &TermId| matches!(nest.term(*id), Term::Constant(it) if it.as_int() == 0);
        let (load, when) = match nest.term(self.term) {
            Term::Choose { when, then, otherwise } if is_zero(otherwise) => {
                (nest.term(*then), &when[..])
            }
            other => (other, &[][..]),
        };
        let Term::Load { tensor, at } = load else { return None };
        (!at.iter().chain(when).any(Index::is_computed)).then(|| Source {
            tensor: *tensor,
            position: tensors.position(*tensor, &compose(at, point)),
            when: compose(when, point),
        })
    }

    fn as_tensor_map(&self, cx: Context) -> Option<TensorMap> {
        let Source { tensor, position, when } =
            self.source(cx.tensors, &self.axes.any_point(&self.nest))?;
        let any =
            Index::loops(&[self.nest.volume(&self.axes.batch), self.extents[0], self.extents[1]]);
        let stride = |axis: usize| {
            let own =
                position.terms().iter().find(|(atom, _)| Some(atom) == any[1 + axis].as_atom());
            own.map(|(_, scale)| *scale)
        };
        let (inner, outer) = (self.extents[self.along], self.extents[1 - self.along]);
        let (step, line) = (stride(self.along)?, stride(1 - self.along)?);
        let offset = position.offset().as_fixed().filter(|&it| it >= 0)?;
        let start = &position - &any[1 + self.along] * step - &any[2 - self.along] * line - offset;
        // Heads may lie between the lines, as they do in a projection's result. So matrices start at
        // multiples of a stride that may be less than a line's.
        let scales = start.terms().iter().map(|(_, scale)| *scale);
        let apart = scales.reduce(Size::gcd).map_or(line * outer, |it| it.gcd(it));
        let (matrix, vector) = (start.quotient(apart), cx.machine.vector_width(self.element));
        let room = cx.tensors[tensor].ty.count() - offset - (outer - 1) * line - inner;
        let count = if start.as_size().is_some() { 1.into() } else { room.floor_div(apart) + 1 };
        let is_aligned =
            [line, apart, offset.into()].iter().all(|it| it.alignment(vector) == vector);
        let is_plain = step == 1
            && line.is_at_least(inner)
            && matrix.is_never_negative()
            && !start.uses(|var| var != Var::Loop(0));
        let map = TensorMap {
            tensor,
            offset,
            sizes: [inner, outer, count],
            strides: [line, apart],
            matrix,
        };
        (when.is_empty() && is_aligned && is_plain).then_some(map)
    }

    /// Whether it has padding, as a convolution's input does.
    pub fn is_guarded(&self) -> bool {
        matches!(self.nest.term(self.term), Term::Choose { .. })
    }

    /// What it takes a subgroup to start the copy of so many elements, or to carry it out.
    pub fn instructions(&self, machine: &Machine, elements: i64) -> f64 {
        let vector = self.extents[self.along].alignment(machine.vector_width(self.element));
        let (width, each) = self.async_width.map_or((vector, 8.0), |width| (width, 3.0));
        elements as f64 / (32 * width) as f64 * if self.is_guarded() { each + 5.0 } else { each }
    }

    /// Whether every run of `width` elements is contiguous, aligned, and padding or not as a whole.
    fn has_runs(&self, tensors: &Tensors, width: i64) -> bool {
        let (inner, outer) = (self.extents[self.along], self.extents[1 - self.along]);
        let any =
            Index::loops(&[self.nest.volume(&self.axes.batch), outer, inner.floor_div(width)]);
        let lane = |lane: i64| {
            let mut at = [any[1].clone(), any[1].clone()];
            at[self.along] = &any[2] * width + lane;
            self.source(tensors, &self.point(&any[0], &at))
        };
        lane(0).is_some_and(|Source { tensor, position, when }| {
            let follows = |i: i64| {
                lane(i) == Some(Source { tensor, position: &position + i, when: when.clone() })
            };
            inner.alignment(width) == width
                && position.is_multiple_of(width)
                && (1..width).all(follows)
        })
    }
}
