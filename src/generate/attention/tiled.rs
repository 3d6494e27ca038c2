//! Attention with many queries. A workgroup takes some of them through all blocks of keys that
//! they can see.

use super::fallback::Fallback;
use super::products::Products;
use super::schedule::{Schedule, Work};
use super::softmax::{Softmax, number, only_if};
use crate::generate::contract::epilogue::Epilogue;
use crate::generate::contract::multiply::{Rows, Share};
use crate::generate::function::Function;
use crate::generate::kernel::Kernel;
use crate::generate::site::Site;
use crate::graph::attention::{Attention, Band};
use crate::graph::contraction::Contraction;
use crate::graph::index::Index;
use crate::graph::scalar::Element;
use crate::graph::size::Size;
use crate::mlir::Value;

/// `f` starts with the second product, whose factors `weighing` has.
pub fn generate(
    k: &mut Kernel,
    f: &Function,
    attention: &Attention,
    weighing: &Contraction,
    work: &Work,
    softmax: Softmax,
    schedule: Schedule,
) {
    let [batches, queries, keys, _, width] = work.sizes;
    let tiles = [batches, queries.ceil_div(schedule.queries), width.ceil_div(schedule.width)];
    let threads = schedule.threads(k.machine);
    let (group, thread) = k.launch(tiles.iter().product(), threads);
    // The scores, each mask or bias that they load, and the results.
    let columns = k.tensors.nest(attention.inner[1]).loads().count() as i64 * schedule.keys;
    let sums = schedule.queries * (columns + schedule.width) / threads;
    k.allow_registers(sums + if work.on_matrix_units { 128 } else { 96 });
    let [batch, mut down, across] = group.unflatten(&tiles).try_into().expect("there are three");
    if attention.band.greatest.is_some() {
        // The last queries see the most keys, so they go first.
        down = Index::from(tiles[1] - 1) - down;
    }
    k.define(&[(&batch, "batch"), (&down, "query_block")]);
    let (tile, top) = ([down.clone(), across], down * schedule.queries);
    let products = Products::new(k, schedule, work, (&batch, tile.clone()), &thread);
    let scorer = Scorer { attention, schedule, share: products.scores(), batch: &batch, top };

    let (rows, parts) = (scorer.share.rows.len(), scorer.share.parts);
    let blocks = keys.ceil_div(schedule.keys);
    let (start, count) = scorer.visible_blocks(k, blocks);
    products.start(k, &start);
    let running = softmax.start(k, rows, (schedule.width / parts) as usize).into_values();
    k.comment("For each block of keys: its scores, the softmax so far, and its weighed values.");
    let running = k.fold_some(&count, blocks, running, |k, step, running| {
        let mut running = softmax.resume(&running, rows);
        let (block, _) = k.clamp(&start + &step, blocks);
        k.name(&block, "key_block");
        let sums = products.score(k, &block);
        let scores = scorer.scores(k, &block, &sums);
        let weights = running.advance(k, &scores, parts);
        let next = (&k.clamp(&block + 1, blocks).0, &[&count - step - 2][..]);
        running.results = products.weigh(k, &weights, std::mem::take(&mut running.results), next);
        running.into_values()
    });
    products.release(k);

    let mut running = softmax.resume(&running, rows);
    running.gather(k, parts);
    if Fallback::is_needed(attention, softmax) {
        let fallback = Fallback {
            attention,
            weighing: &f.members[0].1,
            value: weighing.right,
            batch: &batch,
            rows: scorer.share.rows.iter().map(|row| &scorer.top + row).collect(),
            columns: columns_of(k, &products.results(), &(&tile[1] * schedule.width), width),
        };
        running = fallback.run(k, running);
    }
    let results = running.finish(k);
    let (contraction, batch) = (weighing, &batch);
    let product = schedule.product(schedule.width, schedule.keys);
    let epilogue = Epilogue { f, contraction, schedule: product, batch, tile, thread };
    epilogue.write(k, products.slabs(), |k, to, pitch, slab| {
        products.store(k, to, pitch, &results, slab)
    });
}

/// A thread's columns in a tile that starts at `left`. Past the `extent`, the last ones stand in.
fn columns_of(k: &mut Kernel, share: &Share, left: &Index, extent: Size) -> Vec<Index> {
    let (lanes, mut columns) = (extent.alignment(share.run), Vec::new());
    for run in &share.runs {
        for start in (0..share.run).step_by(lanes as usize) {
            let (unit, _) = k.clamp((run + start + left).quotient(lanes), extent.floor_div(lanes));
            columns.extend((0..lanes).map(|lane| &unit * lanes + lane));
        }
    }
    columns
}

/// Makes scores of a thread's products.
struct Scorer<'a> {
    attention: &'a Attention,
    schedule: Schedule,
    share: Share,
    batch: &'a Index,
    /// The workgroup's first query.
    top: Index,
}

impl Scorer<'_> {
    /// The first block of keys that the band lets any of the queries see, and how many there are.
    fn visible_blocks(&self, k: &mut Kernel, blocks: Size) -> (Index, Index) {
        let (Band { least, greatest }, top) = (self.attention.band, &self.top);
        let block_of =
            |k: &mut Kernel, key: Index| k.clamp(key.quotient(self.schedule.keys), blocks).0;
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
        let bottom = top + (self.schedule.queries - 1);
        let last = greatest.map_or(Index::from(blocks - 1), |most| block_of(k, bottom + most));
        (first.clone(), last - first + 1)
    }

    fn scores<'c>(&self, k: &mut Kernel<'_, 'c>, block: &Index, sums: &Rows<'c>) -> Rows<'c> {
        let (Attention { inner, score, .. }, Share { rows, .. }) = (self.attention, &self.share);
        let (nest, left) = (k.tensors.nest(inner[1]), block * self.schedule.keys);
        let columns = columns_of(k, &self.share, &left, nest.shape[2]);
        let mut scores = Vec::new();
        for (row, sums) in rows.iter().zip(sums) {
            // Past the last query, that one stands in.
            let (row, _) = k.clamp(&self.top + row, nest.shape[1]);
            let point = |column: &Index| vec![self.batch.clone(), row.clone(), column.clone()];
            let mut site = Site::new(columns.iter().map(point));
            site.members.insert(inner[0], sums.clone());
            scores.extend(site.evaluate(k, &nest, *score));
        }
        let scores = self.masked(k, &left, nest.shape[2], scores);
        scores.chunks(columns.len()).map(<[_]>::to_vec).collect()
    }

    /// With -inf outside the band and past the last key. Most blocks have neither.
    fn masked<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        left: &Index,
        keys: Size,
        scores: Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        let Schedule { queries: down, keys: across, .. } = self.schedule;
        let (band, Share { rows, runs, run, .. }) = (self.attention.band, &self.share);
        let exists =
            |key: Index| (keys.alignment(across) < across).then(|| Index::from(keys - 1) - key);
        let (bottom, right) = (&self.top + (down - 1), left + (across - 1));
        let mut is_whole = Band { greatest: None, ..band }.tests(&bottom, left);
        is_whole.extend(Band { least: None, ..band }.tests(&self.top, &right));
        is_whole.extend(exists(right));
        let hide = |k: &mut Kernel<'_, 'c>| {
            let hidden = number(k, f64::NEG_INFINITY);
            let columns = || runs.iter().flat_map(|start| (0..*run).map(move |i| start + left + i));
            let places = rows.iter().flat_map(|row| columns().map(move |column| (row, column)));
            let masked = |((row, column), &score): ((&Index, Index), &Value<'c>)| {
                let mut tests = band.tests(&(&self.top + row), &column);
                tests.extend(exists(column));
                only_if(k, &tests, score, hidden)
            };
            places.zip(&scores).map(masked).collect()
        };
        k.choose(&is_whole, &vec![Element::F32; scores.len()], |_| scores.clone(), hide)
    }
}
