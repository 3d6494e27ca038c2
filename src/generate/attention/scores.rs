//! The terms of attention at a thread's points: products, scores and values.

use super::softmax::{number, only_if};
use crate::generate::kernel::Kernel;
use crate::generate::site::Site;
use crate::generate::tile::{Rows, Tile, coordinates};
use crate::graph::attention::{BATCH, Band, COLUMN, DEPTH, KEY, QUERY};
use crate::graph::index::Index;
use crate::graph::scalar::Element::F32;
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

    /// The elements of queries and of a key, for each `(query, depth)`.
    pub fn factors<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        key: &Index,
        at: &[(&Index, &Index)],
    ) -> Vec<[Value<'c>; 2]> {
        let site = Site::new(
            at.iter().map(|&(row, depth)| self.point(&[(QUERY, row), (KEY, key), (DEPTH, depth)])),
        );
        let Work { nest, parts, .. } = self.work;
        let [queries, keys] = [parts.query, parts.key].map(|term| site.evaluate(k, nest, term));
        queries.into_iter().zip(keys).map(<[_; 2]>::from).collect()
    }

    /// From the product for each `(query, key)`. The band is left to the caller.
    pub fn scores<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        at: &[(&Index, &Index)],
        products: Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        let points = at.iter().map(|&(row, key)| self.point(&[(QUERY, row), (KEY, key)]));
        let site = Site { arguments: vec![products], ..Site::new(points) };
        site.evaluate(k, &self.work.nest, self.work.parts.score)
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
    /// The first block of keys that the band lets any of the queries see, and how many there are.
    pub fn live_keys(&self, k: &mut Kernel, blocks: Size) -> (Index, Index) {
        let (Band { least, greatest }, top) = (self.head.work.attention.band, &self.top);
        let block_of = |k: &mut Kernel, key: Index| k.clamp(key.quotient(self.keys), blocks).0;
        let first = match least {
            None => 0.into(),
            Some(least @ 0..) => block_of(k, top + least),
            Some(least) => {
                let back = k.clamp(top.clone(), (1 - least).into()).0;
                let key = k.index(&(top - back));
                let key = k.register(key, top.bounds().1 + 1);
                block_of(k, key)
            }
        };
        let bottom = top + (self.queries - 1);
        let last = greatest.map_or(Index::from(blocks - 1), |most| block_of(k, bottom + most));
        (first.clone(), last - first + 1)
    }

    /// From the `products` with the block of keys that has this `number`.
    pub fn scores<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        number: &Index,
        products: Tile<'c>,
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
            scores.extend(self.head.scores(k, &at, products));
        }
        self.masked(k, layout, &left, scores).chunks(columns.len()).map(<[_]>::to_vec).collect()
    }

    /// With -inf outside the band and past the last key. Most blocks have neither.
    fn masked<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        layout: &Layout,
        left: &Index,
        scores: Vec<Value<'c>>,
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
            let hidden = number(k, f64::NEG_INFINITY);
            let [rows, columns] =
                [layout::ROW, layout::COLUMN].map(|axis| coordinates(layout, self.thread, axis));
            let places =
                rows.iter().flat_map(|row| columns.iter().map(move |column| (row, column + left)));
            let masked = |((row, key), &score): ((&Index, Index), &Value<'c>)| {
                let mut tests = band.tests(&(&self.top + row), &key);
                tests.extend(exists(key));
                only_if(k, &tests, score, hidden)
            };
            places.zip(&scores).map(masked).collect()
        };
        k.choose(&is_whole, &vec![F32; scores.len()], |_| scores.clone(), hide)
    }
}
