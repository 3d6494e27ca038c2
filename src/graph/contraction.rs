//! Recognizes the nests that are a batch of matrix products: matmuls and convolutions.

use super::index::Index;
use super::nest::{Nest, Term, TermId};
use super::scalar::ScalarOp;
use super::size::Size;

/// The result's axes by which factor they select from. All reduced loops make up the depth.
pub struct Contraction {
    pub left: TermId,
    pub right: TermId,
    batch: Vec<usize>,
    /// Axes that only the left factor depends on.
    rows: Vec<usize>,
    columns: Vec<usize>,
    shape: Vec<Size>,
    reduced: Vec<Size>,
}

/// Of a sum of products in 32 bits.
pub fn factors(nest: &Nest) -> Option<[TermId; 2]> {
    let Term::Apply { op, args } = nest.term(nest.root()) else { return None };
    let ops = (nest.reduction.as_ref()?.combiner, *op);
    let sums_products =
        matches!(ops, (ScalarOp::AddF, ScalarOp::MulF) | (ScalarOp::AddI, ScalarOp::MulI));
    (sums_products && nest.element().bytes() == 4).then(|| [args[0], args[1]])
}

impl Contraction {
    /// A product with one row or column reuses nothing, and is better off as a plain reduction.
    pub fn of(nest: &Nest) -> Option<Contraction> {
        let args = factors(nest)?;
        let uses = |factor: TermId, axis: usize| nest.depends_on(factor, axis);
        let (mut batch, mut rows, mut columns) = (vec![], vec![], vec![]);
        for axis in 0..nest.shape.len() {
            match (uses(args[0], axis), uses(args[1], axis)) {
                (true, false) => rows.push(axis),
                (false, true) => columns.push(axis),
                _ => batch.push(axis),
            }
        }
        let (shape, reduced) = (nest.shape.clone(), nest.reduced().to_vec());
        (!rows.is_empty() && !columns.is_empty()).then(|| Contraction {
            left: args[0],
            right: args[1],
            batch,
            rows,
            columns,
            shape,
            reduced,
        })
    }

    /// For a nest whose axes are batches, rows and columns, however few.
    pub fn batched(nest: &Nest) -> Option<Contraction> {
        let [left, right] = factors(nest)?;
        let (shape, reduced) = (nest.shape.clone(), nest.reduced().to_vec());
        let (batch, rows, columns) = (vec![0], vec![1], vec![2]);
        (shape.len() == 3 && !nest.depends_on(left, 2) && !nest.depends_on(right, 1))
            .then_some(Contraction { left, right, batch, rows, columns, shape, reduced })
    }

    /// The factors before they were widened, if they had one type. Products of 16-bit floats are
    /// exact in f32, so matrix units lose nothing.
    pub fn narrow_factors(&self, nest: &Nest) -> Option<[TermId; 2]> {
        let narrow = |factor: TermId| match nest.term(factor) {
            Term::Apply { op: ScalarOp::ExtF | ScalarOp::ExtSI, args } => Some(args[0]),
            _ => None,
        };
        let (left, right) = (narrow(self.left)?, narrow(self.right)?);
        (nest.terms[left].1 == nest.terms[right].1).then_some([left, right])
    }

    /// Batches, rows, columns and depth.
    pub fn sizes(&self) -> [Size; 4] {
        let size = |axes: &[usize]| axes.iter().map(|&axis| self.shape[axis]).product();
        [size(&self.batch), size(&self.rows), size(&self.columns), self.reduced.iter().product()]
    }

    /// The nest's loop variables at a batch, row, column and depth.
    pub fn point(&self, [batch, row, column, depth]: [&Index; 4]) -> Vec<Index> {
        let mut point = vec![Index::from(0); self.shape.len()];
        for (axes, flat) in [(&self.batch, batch), (&self.rows, row), (&self.columns, column)] {
            let extents: Vec<Size> = axes.iter().map(|&axis| self.shape[axis]).collect();
            for (&axis, index) in axes.iter().zip(flat.unflatten(&extents)) {
                point[axis] = index;
            }
        }
        point.extend(depth.unflatten(&self.reduced));
        point
    }
}
