//! The terms of attention at a thread's points: products, scores and values.

use crate::generate::kernel::Kernel;
use crate::generate::site::Site;
use crate::generate::tile::{Cell, OWN, Tile, moved, origin};
use crate::graph::attention::{BATCH, Band, COLUMN, DEPTH, KEY, QUERY};
use crate::graph::index::Index;
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::scalar::ScalarOp::{self, AddF, DivF, ExtF, MulF, Select, SubF, TruncF};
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

    /// These elements of a key. Off the `mask` nothing is loaded.
    pub fn key<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        key: &Index,
        at: &[Index],
        mask: &[Index],
    ) -> Vec<Value<'c>> {
        let site = Site::new(at.iter().map(|depth| self.point(&[(KEY, key), (DEPTH, depth)])));
        Site { mask: mask.to_vec(), ..site }.evaluate(k, &self.work.nest, self.work.parts.key)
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

    fn site<'c>(&self, at: &[(&Index, &Index)], products: Vec<Value<'c>>) -> Site<'c> {
        let points = at.iter().map(|&(row, key)| self.point(&[(QUERY, row), (KEY, key)]));
        Site { arguments: vec![products], ..Site::new(points) }
    }

    /// The term that is the `sink` of a row, which may lie past the last.
    pub fn sink<'c>(&self, k: &mut Kernel<'_, 'c>, sink: TermId, row: Index) -> Value<'c> {
        let point = self.point(&[(QUERY, &k.clamp(row, self.work.queries).0)]);
        Site::new([point]).evaluate(k, &self.work.nest, sink)[0]
    }

    /// Likewise these columns of a key's value.
    pub fn value<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        key: &Index,
        columns: &[Index],
        mask: &[Index],
    ) -> Vec<Value<'c>> {
        let site =
            Site::new(columns.iter().map(|column| self.point(&[(KEY, key), (COLUMN, column)])));
        Site { mask: mask.to_vec(), ..site }.evaluate(k, &self.work.nest, self.work.parts.value)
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

/// How many neighbouring columns of a `layout` are within an `extent` together.
pub fn together(layout: &Layout, extent: Size) -> i64 {
    extent.alignment(layout.run(layout::COLUMN, 4))
}

/// The columns of some `cells`, of a thread whose first is `left`. Past the `extent`, the last ones stand in.
pub fn columns_within(
    k: &mut Kernel,
    layout: &Layout,
    cells: &[Cell],
    left: &Index,
    extent: Size,
) -> Vec<Index> {
    let lanes = together(layout, extent);
    let column = |Cell { offset: [_, offset], .. }: &Cell| {
        let (unit, _) =
            k.clamp(left.quotient(lanes) + offset.quotient(lanes), extent.floor_div(lanes));
        unit * lanes + offset.remainder(lanes)
    };
    cells.iter().map(column).collect()
}

/// How a tile holds scores.
pub enum Form {
    /// As f32.
    Whole,
    /// As the products, which these steps take to 16 bits. A maximum need not wait for them.
    Unfinished(Vec<Monotone>),
    /// Two of 16 bits in a register.
    Pairs,
}

/// An operation that keeps the order of scores: a cast, or one with a positive constant.
pub struct Monotone {
    op: ScalarOp,
    constant: Option<Scalar>,
    element: Element,
}

impl Monotone {
    /// The products' term and the steps from there, if a `term` takes no others.
    fn steps(nest: &Nest, term: TermId) -> Option<(TermId, Vec<Monotone>)> {
        let (op, args) = match nest.term(term) {
            Term::Argument(_) => return Some((term, Vec::new())),
            Term::Apply { op, args } => (*op, args),
            _ => return None,
        };
        let constant = match (op, args.get(1).map(|&it| nest.term(it))) {
            (TruncF | ExtF, _) => None,
            (MulF | DivF, Some(Term::Constant(by))) if by.as_float().is_finite() => {
                Some((by.as_float() > 0.0).then_some(*by)?)
            }
            _ => return None,
        };
        let (products, mut steps) = Monotone::steps(nest, args[0])?;
        steps.push(Monotone { op, constant, element: nest.terms[term].1 });
        Some((products, steps))
    }

    pub fn apply<'c>(&self, k: &mut Kernel<'_, 'c>, value: Value<'c>) -> Value<'c> {
        let operands: Vec<_> =
            [value].into_iter().chain(self.constant.map(|it| k.scalar(it))).collect();
        k.apply(self.op, &operands, self.element)
    }
}

pub struct Scores {
    pub tile: Tile,
    pub form: Form,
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
    /// A `term` of the score, from the `products` with the block of keys that has this `number`. It may take
    /// their place.
    pub fn scores(&self, k: &mut Kernel, number: &Index, products: &Tile, term: TermId) -> Scores {
        let (work, layout, left) = (self.head.work, &products.layout, number * self.keys);
        let (nest, element) = (&work.nest, work.nest.terms[term].1);
        let (form, term) = match Monotone::steps(nest, term) {
            _ if !element.is_half() => (Form::Whole, term),
            _ if k.machine.has_pairs() => (Form::Pairs, term),
            Some((products, steps)) if !steps.is_empty() => (Form::Unfinished(steps), products),
            _ => (Form::Whole, term),
        };
        let (tile, apart) = match form {
            Form::Pairs => (Tile::new(k, "scores", layout.packed(2), element, 1), 2),
            _ => (products.clone(), 1),
        };
        let ([rows, columns], [top, first]) =
            (products.counts(), origin(k, layout, self.thread, OWN));
        let at_once = match () {
            () if !k.machine.keeps_loops => columns,
            () if work.score_loads() > 0 => together(layout, work.keys),
            () => 1,
        };
        let is_done = matches!(nest.term(term), Term::Argument(_));
        k.unroll(if is_done { 0 } else { rows }, |k, row| {
            // Past the last query, that one stands in.
            let (query, _) = k.clamp(&self.top + &top + products.row_offset(row), work.queries);
            k.name(&query, "row");
            products.each_in_row(k, row, at_once, |k, cells| {
                let keys = columns_within(k, layout, cells, &(&left + &first), work.keys);
                let own = cells.iter().map(|cell| k.get(products.array, &cell.register)).collect();
                let site =
                    self.head.site(&keys.iter().map(|key| (&query, key)).collect::<Vec<_>>(), own);
                let mut values = if matches!(form, Form::Pairs) {
                    pairs(k, &site, nest, term)
                } else {
                    site.evaluate(k, nest, term)
                };
                for value in values.iter_mut().filter(|_| nest.terms[term].1 != tile.element) {
                    *value = k.apply(ExtF, &[*value], tile.element);
                }
                for (cell, value) in cells.iter().step_by(apart).zip(values) {
                    k.set(tile.array, &cell.register.quotient(apart as i64), value);
                }
            });
        });
        let scores = Scores { tile, form };
        self.mask(k, &scores, &left, [&self.top + top, &left + first]);
        scores
    }

    /// Puts -inf outside the band and past the last key. Most blocks have neither. The block starts at the key
    /// `left`, and the thread at this query and key.
    fn mask(
        &self,
        k: &mut Kernel,
        Scores { tile, form }: &Scores,
        left: &Index,
        start: [Index; 2],
    ) {
        let (band, keys) = (self.head.work.attention.band, self.head.work.keys);
        let exists = |key: Index| {
            (keys.alignment(self.keys) < self.keys).then(|| Index::from(keys - 1) - key)
        };
        let (bottom, right) = (&self.top + (self.queries - 1), left + (self.keys - 1));
        let mut is_whole = Band { greatest: None, ..band }.tests(&bottom, left);
        is_whole.extend(Band { least: None, ..band }.tests(&self.top, &right));
        is_whole.extend(exists(right));
        if is_whole.iter().all(Index::is_never_negative) {
            return;
        }
        let hidden = Scalar::float(tile.element, f64::NEG_INFINITY);
        k.comment("Only a block at an edge has hidden scores.");
        k.change_unless(&is_whole, &[tile.array], |k| {
            tile.each(k, |k, cell| {
                let [row, key] = moved(&start, cell.offset.clone());
                let (row, key) = (k.named(&row, "query_number"), k.named(&key, "key_number"));
                let test = |k: &mut _, key: Index| {
                    let tests = band.tests(&row, &key).into_iter().chain(exists(key));
                    Kernel::test(k, &tests.collect::<Vec<_>>())
                };
                k.change(tile.array, &cell.register, |k, score| {
                    match (form, test(k, key.clone())) {
                        (Form::Pairs, low) => {
                            let high = test(k, &key + 1);
                            k.pair_where([low, high], score, hidden)
                        }
                        (_, Some(test)) => {
                            let choice = [test, score, k.scalar(hidden)];
                            k.apply(Select, &choice, tile.element)
                        }
                        (_, None) => score,
                    }
                });
            });
        });
    }
}
