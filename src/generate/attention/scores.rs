//! The terms of attention at a thread's points: products, scores and values.

use crate::generate::kernel::Kernel;
use crate::generate::site::Site;
use crate::generate::tile::{Rows, Tile, coordinates};
use crate::graph::attention::{BATCH, Band, COLUMN, DEPTH, KEY, QUERY};
use crate::graph::index::Index;
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::scalar::ScalarOp::{AddF, ExtF, MulF, Select, SubF, TruncF};
use crate::graph::scalar::{Element, ElementExt, Scalar};
use crate::graph::size::Size;
use crate::layout::{self, Layout};
use crate::mlir::Value;
use crate::plan::attention::Work;

/// One matrix of the batch.
pub struct Head<'a> {
    pub work: &'a Work,
    pub batch: &'a Index,
}

impl Head<'_> {
    fn point(&self, loops: &[(usize, &Index)]) -> Vec<Index> {
        let mut point = vec![Index::from(0); DEPTH + 1];
        loops
            .iter()
            .chain(&[(BATCH, self.batch)])
            .for_each(|&(axis, index)| point[axis] = index.clone());
        point
    }

    /// These elements of a query.
    pub fn query<'c>(&self, k: &mut Kernel<'_, 'c>, row: &Index, at: &[Index]) -> Vec<Value<'c>> {
        let site = Site::new(at.iter().map(|depth| self.point(&[(QUERY, row), (DEPTH, depth)])));
        site.evaluate(k, &self.work.nest, self.work.parts.query)
    }

    /// These elements of a key.
    pub fn key<'c>(&self, k: &mut Kernel<'_, 'c>, key: &Index, at: &[Index]) -> Vec<Value<'c>> {
        let site = Site::new(at.iter().map(|depth| self.point(&[(KEY, key), (DEPTH, depth)])));
        site.evaluate(k, &self.work.nest, self.work.parts.key)
    }

    /// From the product for each `(query, key)`. The band is left to the caller.
    pub fn scores<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        at: &[(&Index, &Index)],
        products: Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        self.site(at, products).evaluate(k, &self.work.nest, self.work.parts.score)
    }

    /// Likewise for some `term` on the way to the score. One of 16 bits comes in pairs.
    fn partial_scores<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        at: &[(&Index, &Index)],
        products: Vec<Value<'c>>,
        term: TermId,
    ) -> Vec<Value<'c>> {
        let (nest, site) = (&self.work.nest, self.site(at, products));
        if nest.terms[term].1.is_half() {
            pairs(k, &site, nest, term)
        } else {
            site.evaluate(k, nest, term)
        }
    }

    fn site<'c>(&self, at: &[(&Index, &Index)], products: Vec<Value<'c>>) -> Site<'c> {
        let points = at.iter().map(|&(row, key)| self.point(&[(QUERY, row), (KEY, key)]));
        Site { arguments: vec![products], ..Site::new(points) }
    }

    /// The sink of each of these rows, which may lie past the last.
    pub fn sinks<'c>(&self, k: &mut Kernel<'_, 'c>, rows: &[Index]) -> Option<Vec<Value<'c>>> {
        let (Work { nest, queries, .. }, sink) = (self.work, self.work.parts.sink?);
        let point = |row: &Index| self.point(&[(QUERY, &k.clamp(row.clone(), *queries).0)]);
        let site = Site::new(rows.iter().map(point));
        Some(site.evaluate(k, nest, sink))
    }

    /// These columns of a key's value.
    pub fn value<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        key: &Index,
        columns: &[Index],
    ) -> Vec<Value<'c>> {
        let site =
            Site::new(columns.iter().map(|column| self.point(&[(KEY, key), (COLUMN, column)])));
        site.evaluate(k, &self.work.nest, self.work.parts.value)
    }
}

/// A term of 16 bits, two lanes to a register. A sum or a product of such terms is the same whether it is
/// rounded from f32 or computed in 16 bits.
fn pairs<'c>(k: &mut Kernel<'_, 'c>, site: &Site<'c>, nest: &Nest, term: TermId) -> Vec<Value<'c>> {
    let element = nest.terms[term].1;
    let packed = |k: &mut Kernel<'_, 'c>, term: TermId| {
        let values = site.evaluate(k, nest, term);
        values.chunks(2).map(|two| k.pair(two, [nest.terms[term].1, element])).collect::<Vec<_>>()
    };
    let is_narrow = |&wide: &TermId| match nest.term(wide) {
        Term::Apply { op: ExtF, args } => nest.terms[args[0]].1 == element,
        Term::Constant(it) => Scalar::float(element, it.as_float()).as_float() == it.as_float(),
        _ => false,
    };
    let Term::Apply { op: TruncF, args } = nest.term(term) else { return packed(k, term) };
    match nest.term(args[0]) {
        Term::Apply { op: op @ (AddF | SubF | MulF), args } if args.iter().all(is_narrow) => {
            let [left, right] = [args[0], args[1]].map(|wide| match nest.term(wide) {
                Term::Apply { args, .. } => pairs(k, site, nest, args[0]),
                _ => packed(k, wide),
            });
            left.into_iter()
                .zip(right)
                .map(|(a, b)| k.apply_to_pairs(*op, [a, b], element))
                .collect()
        }
        _ => packed(k, args[0]),
    }
}

/// A thread's columns in a tile that starts at `left`. Past the `extent`, the last ones stand in.
pub fn columns_within(
    k: &mut Kernel,
    layout: &Layout,
    thread: &Index,
    left: &Index,
    extent: Size,
) -> Vec<Index> {
    let (lanes, mut columns) = (extent.alignment(layout.run(layout::COLUMN, 4)), Vec::new());
    for start in coordinates(layout, thread, layout::COLUMN).into_iter().step_by(lanes as usize) {
        let (unit, _) = k.clamp((start + left).quotient(lanes), extent.floor_div(lanes));
        columns.extend((0..lanes).map(|lane| &unit * lanes + lane));
    }
    columns
}

/// A workgroup's queries, which meet a block of keys at a time.
pub struct Block<'a> {
    pub head: &'a Head<'a>,
    pub thread: &'a Index,
    /// The first query.
    pub top: Index,
    /// How many there are, and how many keys a block has.
    pub queries: i64,
    pub keys: i64,
}

impl Block<'_> {
    /// A `term` of the score, from the `products` with the block of keys that has this `number`.
    pub fn scores<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        number: &Index,
        products: Tile<'c>,
        term: TermId,
    ) -> Rows<'c> {
        let (work, layout, left) = (self.head.work, &products.layout, number * self.keys);
        let (columns, mut scores) =
            (columns_within(k, layout, self.thread, &left, work.keys), Vec::new());
        for (row, products) in
            coordinates(layout, self.thread, layout::ROW).into_iter().zip(products.rows)
        {
            // Past the last query, that one stands in.
            let (row, _) = k.clamp(&self.top + row, work.queries);
            let at: Vec<_> = columns.iter().map(|column| (&row, column)).collect();
            scores.push(self.head.partial_scores(k, &at, products, term));
        }
        let masked = self.masked(k, layout, &left, scores.concat(), work.nest.terms[term].1);
        masked.chunks(scores[0].len()).map(<[_]>::to_vec).collect()
    }

    /// With -inf outside the band and past the last key. Most blocks have neither.
    fn masked<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        layout: &Layout,
        left: &Index,
        scores: Vec<Value<'c>>,
        element: Element,
    ) -> Vec<Value<'c>> {
        let (band, keys) = (self.head.work.attention.band, self.head.work.keys);
        let exists = |key: Index| {
            (keys.alignment(self.keys) < self.keys).then(|| Index::from(keys - 1) - key)
        };
        let (bottom, right) = (&self.top + (self.queries - 1), left + (self.keys - 1));
        let mut is_whole = Band { greatest: None, ..band }.tests(&bottom, left);
        is_whole.extend(Band { least: None, ..band }.tests(&self.top, &right));
        is_whole.extend(exists(right));
        let hide = |k: &mut Kernel<'_, 'c>| {
            let [rows, columns] =
                [layout::ROW, layout::COLUMN].map(|axis| coordinates(layout, self.thread, axis));
            let places =
                rows.iter().flat_map(|row| columns.iter().map(move |column| (row, column + left)));
            let test = |(row, key): (&Index, Index)| {
                let mut tests = band.tests(&(&self.top + row), &key);
                tests.extend(exists(key));
                k.test(&tests)
            };
            let (tests, hidden) =
                (places.map(test).collect::<Vec<_>>(), Scalar::float(element, f64::NEG_INFINITY));
            let masked = |(tests, &score): (&[Option<Value<'c>>], &Value<'c>)| match *tests {
                [low, high] => k.pair_where([low, high], score, hidden),
                [Some(test), ..] => {
                    let choice = [test, score, k.scalar(hidden)];
                    k.apply(Select, &choice, element)
                }
                _ => score,
            };
            tests.chunks(tests.len() / scores.len()).zip(&scores).map(masked).collect()
        };
        k.unless(&is_whole, scores.clone(), hide)
    }
}
