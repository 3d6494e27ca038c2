//! The blocks of keys that a block of queries can see, by the band and by the ranges of its mask.

use itertools::Itertools;

use super::scores::Head;
use crate::generate::kernel::Kernel;
use crate::generate::site::Site;
use crate::graph::attention::Band;
use crate::graph::index::Index;
use crate::graph::scalar::Element::I32;
use crate::graph::scalar::ScalarOp::{MaxSI, MinSI};
use crate::graph::size::Size;
use crate::plan::function::Function;

/// Neighbours, at least one.
pub struct Blocks {
    pub first: Index,
    pub count: Index,
}

/// The first and the last key that any of these `queries` may see, if the mask bounds them.
pub fn bounds(
    k: &mut Kernel,
    head: &Head,
    queries: &[Index],
    thread: &Index,
) -> Option<[Index; 2]> {
    let nest = head.work.bounds.as_ref()?;
    let ends = k.by_one_thread(thread, 2, |k| {
        let site = Site::new(queries.iter().map(|query| vec![head.batch.clone(), query.clone()]));
        let all = site.evaluate_all(k, nest, &nest.parts()).into_iter().zip([MinSI, MaxSI]);
        all.filter_map(|(own, op)| own.into_iter().dedup().reduce(|a, b| k.apply(op, &[a, b], I32)))
            .collect()
    });
    Some([(0, "first_key"), (1, "last_key")].map(|(end, name)| {
        k.name_value(ends[end], name);
        k.register(ends[end], head.work.keys)
    }))
}

impl Blocks {
    /// Of so many `keys` each.
    pub fn between(ends: &[Index; 2], keys: i64) -> Blocks {
        let [first, last] = ends.each_ref().map(|it| it.quotient(keys));
        Blocks { count: last - &first + 1, first }
    }

    pub fn all(count: Size) -> Blocks {
        Blocks { first: 0.into(), count: count.into() }
    }

    /// Of so many `keys` each, for so many `queries` from `top` on.
    pub fn in_band(k: &mut Kernel, head: &Head, top: &Index, [queries, keys]: [i64; 2]) -> Blocks {
        let (Band { least, greatest }, blocks) =
            (head.work.attention.band, head.work.keys.ceil_div(keys));
        let block_of = |k: &mut Kernel, key: Index| k.clamp(key.quotient(keys), blocks).0;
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
        let bottom = top + (queries - 1);
        let last = greatest.map_or(Index::from(blocks - 1), |most| block_of(k, bottom + most));
        Blocks { count: last - &first + 1, first }
    }

    /// Those of them, of so many `keys` each, in which the mask shows a key to the queries from `top` on.
    pub fn unmasked(
        self,
        k: &mut Kernel,
        f: &Function,
        head: &Head,
        top: &Index,
        keys: i64,
    ) -> Blocks {
        let Some(ranges) = &f.key_ranges else { return self };
        let (position, own) =
            (ranges.position(head.batch, top), [self.first.clone(), self.first + self.count - 1]);
        let [first, last] = [(0, MaxSI), (1, MinSI)].map(|(end, tighter)| {
            let key = k.load(ranges.ends[end], std::slice::from_ref(&position), &Vec::new())[0];
            let block = k.register(key, head.work.keys).quotient(keys);
            let sides = [k.index(&block), k.index(&own[end])];
            let block = k.apply(tighter, &sides, I32);
            k.register(block, head.work.keys.ceil_div(keys))
        });
        Blocks { count: last - &first + 1, first }
    }
}
