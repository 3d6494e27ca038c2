//! Generators work on single lanes. This finds where those make an operation on whole vectors.

use super::tree::{Expr, INT, Kind, Type};

/// The functions on one lane, and the helpers that apply them to all.
const CONVERSIONS: [(&str, &str); 4] = [
    ("f16_to_float", "widen_f16"),
    ("bf16_to_float", "widen_bf16"),
    ("to_f16", "round_to_f16"),
    ("to_bf16", "round_to_bf16"),
];

/// The vector of this type that has these lanes.
pub fn of_lanes(lanes: Vec<Expr>, ty: Type) -> Expr {
    let scalar = ty.scalar();
    whole(&lanes).filter(|it| it.ty == ty).unwrap_or_else(|| {
        Expr::new(ty, Kind::Vector, lanes.into_iter().map(|lane| lane.cast(scalar)).collect())
    })
}

/// A short way to say all these lanes, in this order.
fn whole(lanes: &[Expr]) -> Option<Expr> {
    let (first, count) = (lanes.first()?, lanes.len());
    let ty = Type::Value(first.scalar(), count as u32);
    if let Some((_, helper)) = CONVERSIONS.iter().find(|it| first.kind == Kind::Call(it.0)) {
        let inner =
            |lane: &Expr| lane.operands.first().filter(|_| lane.kind == first.kind).cloned();
        let from = whole(&lanes.iter().map(inner).collect::<Option<Vec<_>>>()?)?;
        return Some(Expr::new(ty, Kind::Typed(helper), vec![from]));
    }
    let source = first.operands.first()?;
    let is_own = |(at, lane): (i64, &Expr)| *lane == source.clone().item(Expr::int(INT, at));
    if source.ty == ty && (0..).zip(lanes).all(is_own) {
        return Some(source.clone());
    }
    let halves = lanes
        .chunks((count / 2).max(4))
        .filter(|_| count >= 8)
        .map(whole)
        .collect::<Option<Vec<_>>>()?;
    (halves.len() == 2 && halves[0].ty == halves[1].ty)
        .then(|| Expr::new(ty, Kind::Typed("join"), halves))
}
