//! Finds the f64 that can be computed in f32: steps that give the same result there, and the variance
//! that torch-mlir writes in f64 where PyTorch computes in f32.
//!
//! Tensors that f64 values join are narrowed together or not at all.

use std::collections::{HashMap, HashSet};

use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::operation::{Operation, Repeats, Update};
use crate::graph::scalar::ScalarOp::{self, *};
use crate::graph::scalar::{Element, ElementExt, Scalar};
use crate::graph::size::Size;
use crate::graph::weights::Weights;
use crate::graph::{Graph, TensorId};

/// f32 has all its precision from 2^-126 to 2^127.
const NORMAL_SPAN: u32 = 120;
/// f32 holds every integer below this.
const WHOLE_LIMIT: f64 = (1 << 24) as f64;

/// How an f64 value relates to what the same steps give in f32.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// They are equal. It may be a widened element of this tensor.
    Exact(Option<TensorId>),
    /// A constant, which f32 rounds.
    Constant(f64),
    /// An integer, which f32 rounds.
    Whole,
    /// An integer less a small constant, as in the divisor of an unbiased variance.
    Count,
    /// The f32 is this value, rounded.
    Rounded,
    /// They differ by a few roundings. Unless it is 0, it lies from `2^-span` to `2^span`.
    Close {
        span: u32,
    },
    /// The steps of a variance: of `count` elements of a tensor...
    Sum {
        of: TensorId,
        count: Size,
    },
    Mean {
        of: TensorId,
    },
    Deviation,
    Square,
    SumOfSquares,
    Variance,
}

impl Kind {
    fn is_exact(self) -> bool {
        match self {
            Kind::Constant(value) => value.is_nan() || f64::from(value as f32) == value,
            _ => matches!(self, Kind::Exact(_)),
        }
    }

    fn is_rounded(self) -> bool {
        matches!(self, Kind::Exact(_) | Kind::Constant(_) | Kind::Whole | Kind::Rounded)
    }

    /// Whether rounding it to f32 is all that may follow.
    fn is_final(self) -> bool {
        self.is_rounded() || matches!(self, Kind::Close { .. } | Kind::Variance)
    }

    fn span(self) -> Option<u32> {
        match self {
            Kind::Constant(value) => Some((value.abs().log2().abs().min(2000.0) as u32) + 1),
            Kind::Whole => Some(64),
            Kind::Close { span } => Some(span),
            _ => None,
        }
    }

    /// Whether its f32 has a small relative error, whatever the input.
    fn is_precise(self) -> bool {
        self.is_exact() || self.span().is_some_and(|span| span <= NORMAL_SPAN)
    }
}

/// The tensors to narrow.
pub struct Narrowable {
    pub tensors: HashSet<TensorId>,
    /// The first of them that is a variance.
    pub variance: Option<TensorId>,
}

/// With `may_differ`, also steps whose f32 result is within a few units in the last place.
pub fn narrowable(graph: &Graph, weights: &Weights, may_differ: bool) -> Narrowable {
    let tensors = &graph.tensors;
    let is_wide = |id: &TensorId| tensors[*id].ty.element == Element::F64;
    let mut kinds: HashMap<TensorId, Kind> = HashMap::new();
    let mut neighbours: HashMap<TensorId, Vec<TensorId>> = HashMap::new();
    let mut kept: Vec<TensorId> = graph.body.pinned().into_iter().filter(is_wide).collect();
    let (mut found, mut variances) = (HashSet::new(), Vec::new());
    for id in tensors.ids().filter(is_wide) {
        let Some(data) = tensors.data(id, weights) else { continue };
        let mut values = data.as_chunks().0.iter().map(|bytes| f64::from_le_bytes(*bytes));
        let is_exact = values.all(|value| Kind::Constant(value).is_exact());
        kinds.insert(id, if is_exact { Kind::Exact(None) } else { Kind::Rounded });
        found.insert(id);
    }
    for id in graph.body.nests() {
        let nest = tensors.nest(id);
        if nest.terms.iter().all(|(_, element)| *element != Element::F64) {
            continue;
        }
        found.insert(id);
        for input in nest.loads().map(|(tensor, _)| tensor).filter(is_wide) {
            neighbours.entry(id).or_default().push(input);
            neighbours.entry(input).or_default().push(id);
        }
        match (Terms { nest: &nest, kinds: Vec::new(), may_differ }).result(&kinds) {
            Some(kind) => {
                kinds.insert(id, kind);
                variances.extend((kind == Kind::Variance).then_some(id));
            }
            None => kept.push(id),
        }
    }
    while let Some(id) = kept.pop() {
        found.remove(&id);
        kept.extend(neighbours.remove(&id).unwrap_or_default());
    }
    Narrowable { variance: variances.into_iter().find(|id| found.contains(id)), tensors: found }
}

/// The kinds of a nest's terms. One of another type than f64 is exact, unless f32 would change it.
struct Terms<'n> {
    nest: &'n Nest,
    kinds: Vec<Kind>,
    may_differ: bool,
}

impl Terms<'_> {
    fn result(mut self, tensors: &HashMap<TensorId, Kind>) -> Option<Kind> {
        for (term, element) in &self.nest.terms {
            let kind = match (term, *element == Element::F64) {
                (Term::Constant(value), true) => Kind::Constant(value.as_float()),
                (Term::Load { tensor, .. }, true) => *tensors.get(tensor)?,
                (Term::Load { tensor, .. }, false) => Kind::Exact(Some(*tensor)),
                (Term::Choose { then, otherwise, .. }, true) => {
                    self.picked(&[*then, *otherwise])?
                }
                (Term::Apply { op, args }, true) => self.computed(*op, args)?,
                (Term::Apply { op, args }, false) if self.element(args[0]) == Element::F64 => {
                    self.is_same_in_f32(*op, args, *element).then_some(Kind::Exact(None))?
                }
                _ => Kind::Exact(None),
            };
            self.kinds.push(kind);
        }
        let root = self.nest.root();
        if self.nest.operation.axis().is_some() || self.nest.operation.combined().is_some() {
            return self.of_parts();
        }
        let Some(reduction) = self.nest.reduction() else { return Some(self.kinds[root]) };
        let count: Size = reduction.extents.iter().product();
        match (reduction.combiner, self.kinds[root]) {
            (_, kind) if self.element(root) != Element::F64 => Some(kind),
            (Minimum | Maximum | MinNum | MaxNum, _) => self.picked(&[root]),
            (AddF, Kind::Exact(Some(of))) => Some(Kind::Sum { of, count }),
            (AddF, Kind::Sum { of, count: each }) => Some(Kind::Sum { of, count: count * each }),
            (AddF, Kind::Square | Kind::SumOfSquares) => Some(Kind::SumOfSquares),
            _ => None,
        }
    }

    /// Of an Aggregate, a Scan, a Sort or an Update. Only exact values keep their order, and only
    /// picking among them keeps them exact.
    fn of_parts(&self) -> Option<Kind> {
        let picks = |op: ScalarOp| matches!(op, Minimum | Maximum | MinNum | MaxNum);
        let only_picks = match &self.nest.operation {
            Operation::Update(Update { repeats: Repeats::Combined(op), .. }) => {
                picks(*op) || self.nest.element() != Element::F64
            }
            other => other.combined().is_none_or(|(combiner, _)| {
                let is_exact = |it: &Scalar| {
                    it.element != Element::F64 || Kind::Constant(it.as_float()).is_exact()
                };
                combiner.identity.iter().all(is_exact)
                    && combiner.body.terms.iter().all(|(term, element)| match term {
                        Term::Constant(value) => is_exact(value),
                        Term::Apply { op, .. } => {
                            *element != Element::F64 || picks(*op) || *op == Select
                        }
                        _ => true,
                    })
            }),
        };
        let is_exact = self.nest.parts().into_iter().all(|part| self.kinds[part].is_exact());
        (only_picks && is_exact).then_some(Kind::Exact(None))
    }

    fn element(&self, id: TermId) -> Element {
        self.nest.terms[id].1
    }

    /// Of a value that is one of these, but for its sign. Rounding keeps their order.
    fn picked(&self, ids: &[TermId]) -> Option<Kind> {
        let all = |test: fn(Kind) -> bool| ids.iter().all(|&id| test(self.kinds[id]));
        all(Kind::is_exact)
            .then_some(Kind::Exact(None))
            .or(all(Kind::is_rounded).then_some(Kind::Rounded))
    }

    fn computed(&self, op: ScalarOp, args: &[TermId]) -> Option<Kind> {
        let (x, y) = (self.kinds[args[0]], self.kinds[args[args.len() - 1]]);
        let is_exact = args.iter().all(|&id| self.kinds[id].is_exact());
        match op {
            ExtF => Some(x),
            SIToFP | UIToFP if self.element(args[0]).bits() <= 16 => Some(Kind::Exact(None)),
            SIToFP | UIToFP => Some(Kind::Whole),
            Select => self.picked(&args[1..]),
            NegF | AbsF | Minimum | Maximum | MinNum | MaxNum => self.picked(args),
            Floor | Ceil | RoundEven if is_exact => Some(Kind::Exact(None)),
            // f64 has over twice the digits, so rounding its result again is rounding once.
            AddF | SubF | MulF | DivF | Sqrt if is_exact => Some(Kind::Rounded),
            _ => variance_step(op, x, y, args).or(close(op, x, y).filter(|_| self.may_differ)),
        }
    }

    /// For an operation from f64 to another type.
    fn is_same_in_f32(&self, op: ScalarOp, args: &[TermId], result: Element) -> bool {
        let has_literal = args.iter().any(|&id| matches!(self.nest.term(id), Term::Constant(_)));
        let (x, y) = (self.kinds[args[0]], self.kinds[args[args.len() - 1]]);
        match (x, y) {
            // Rounding to f32 first may make a tie for 16 bits.
            _ if op == TruncF && result.is_half() && !self.may_differ => {
                x.is_exact() || x == Kind::Variance
            }
            _ if op == TruncF => x.is_final(),
            _ if x.is_exact() && y.is_exact() => true,
            // `compared_with_rounded` makes up for rounding the constant.
            (Kind::Exact(_), Kind::Constant(_)) | (Kind::Constant(_), Kind::Exact(_)) => {
                has_literal
            }
            (Kind::Whole, Kind::Constant(bound)) | (Kind::Constant(bound), Kind::Whole) => {
                bound.abs() < WHOLE_LIMIT && (has_literal || Kind::Constant(bound).is_exact())
            }
            _ => false,
        }
    }
}

/// `trunc(sum((x - sum(x) / n)^2) / m)`. TOSA multiplies by reciprocals.
fn variance_step(op: ScalarOp, x: Kind, y: Kind, args: &[TermId]) -> Option<Kind> {
    let is_count = |divisor: f64| (1.0..=2f64.powi(40)).contains(&divisor);
    let divisor = match (op, y) {
        (DivF, Kind::Constant(value)) => Some(value),
        (MulF, Kind::Constant(value)) => Some(1.0 / value),
        _ => None,
    };
    let by_size = op == DivF && matches!(y, Kind::Whole | Kind::Count);
    match (op, x, y) {
        (_, Kind::Sum { of, count }, _) => {
            let is_own = |(by, count): (f64, i64)| (by / count as f64 - 1.0).abs() < 1e-6;
            let is_mean = count
                .as_fixed()
                .map_or(by_size, |count| divisor.is_some_and(|by| is_own((by, count))));
            is_mean.then_some(Kind::Mean { of })
        }
        (SubF, Kind::Exact(Some(own)), Kind::Mean { of }) if own == of => Some(Kind::Deviation),
        (MulF, Kind::Deviation, _) if args[0] == args[1] => Some(Kind::Square),
        (_, Kind::SumOfSquares, _) if by_size || divisor.is_some_and(is_count) => {
            Some(Kind::Variance)
        }
        (SubF, Kind::Whole, Kind::Constant(less))
            if (0.0..=1.0).contains(&less) && y.is_exact() =>
        {
            Some(Kind::Count)
        }
        _ => None,
    }
}

/// Steps in which nothing cancels.
fn close(op: ScalarOp, x: Kind, y: Kind) -> Option<Kind> {
    let span = match op {
        MulF | DivF if x.is_precise() && y.is_precise() => {
            x.span().zip(y.span()).map(|(a, b)| a + b)
        }
        Sqrt if x.is_precise() => x.span().map(|span| span.div_ceil(2)),
        Exp | Log | Pow | Tanh | Erf | Sin | Cos if x.is_exact() && y.is_exact() => None,
        _ => return None,
    };
    Some(Kind::Close { span: span.unwrap_or(u32::MAX) })
}

/// A comparison with an f64 constant, as one that gives the same for every f32 once the constant is
/// rounded to f32. No f32 lies between the two.
pub fn compared_with_rounded(nest: &Nest, op: ScalarOp, args: &[TermId]) -> Option<Term> {
    let error = |id: &TermId| match nest.term(*id) {
        Term::Constant(value) if value.element == Element::F64 => {
            Some(value.as_float()).filter(|&value| !Kind::Constant(value).is_exact())
        }
        _ => None,
    };
    let (side, value) = args.iter().enumerate().find_map(|(side, id)| Some((side, error(id)?)))?;
    let op = match op {
        EqF | NeF => return Some(Term::Constant(Scalar::int(Element::I1, (op == NeF).into()))),
        // The rounded constant itself passes the test if it moved that way.
        GtF | GeF if (f64::from(value as f32) > value) == (side == 1) => GeF,
        GtF | GeF => GtF,
        _ => return None,
    };
    Some(Term::Apply { op, args: args.to_vec() })
}
