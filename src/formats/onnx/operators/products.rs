//! Matrix products.

use itertools::Itertools;

use super::Rule::{self, One};
use super::{Node, Tensor};
use crate::error::Result;
use crate::runtime::ElementType::F64;

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "Einsum" => One(einsum),
        "Gemm" => One(gemm),
        "GroupedMatMul" => One(grouped),
        "MatMul" => One(|n| n.input(0)?.matmul(n.input(1)?)?.cast(n.input(0)?.element())),
        "com.microsoft.FusedMatMul" => One(fused),
        _ => return None,
    })
}

/// An input, turned if its attribute says so.
fn operand<'a>(n: &Node<'a>, number: usize) -> Result<Tensor<'a>> {
    let x = n.input(number)?;
    if n.flag(["transA", "transB"][number], false)? && x.rank() > 1 { x.turned() } else { Ok(x) }
}

fn scaled(x: Tensor, by: f64) -> Result<Tensor> {
    if by == 1.0 { Ok(x) } else { x.mul(by) }
}

fn gemm<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let (alpha, beta) = (n.float("alpha", 1.0)?, n.float("beta", 1.0)?);
    n.input(1)?.dimensions::<2>()?;
    let mut y = operand(n, 0)?.matmul(operand(n, 1)?)?;
    if !y.is_float() && (alpha.fract() != 0.0 || beta.fract() != 0.0) {
        y = y.cast(F64)?;
    }
    y = scaled(y, alpha)?;
    if let Some(c) = n.optional(2).filter(|_| beta != 0.0) {
        y = y.add(scaled(c.cast(y.element())?, beta)?)?;
    }
    y.cast(n.input(0)?.element())
}

fn fused<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    if n.flag("transBatchA", false)? || n.flag("transBatchB", false)? {
        unsupported!("a turned batch")
    }
    scaled(operand(n, 0)?.matmul(operand(n, 1)?)?, n.float("alpha", 1.0)?)?
        .cast(n.input(0)?.element())
}

fn grouped<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let (x, groups) = (n.input(0)?, n.input(2)?);
    let groups = groups.as_indices(n.input(1)?.size(0)?)?;
    let equation = if n.flag("transB", false)? { "mk,msnk->msn" } else { "mk,mskn->msn" };
    let y = n.w.einsum(equation, &[x, n.input(1)?.take(groups, 0)?])?;
    n.optional(3).map_or(Ok(y), |bias| y.add(bias.take(groups, 0)?.wide()?))?.cast(x.element())
}

fn einsum<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let (inputs, equation) =
        (n.inputs(0)?, n.text("equation")?.unwrap_or_default().replace(' ', ""));
    let (given, kept) =
        equation.split_once("->").map_or((equation.as_str(), None), |it| (it.0, Some(it.1)));
    let terms = given.split(',').collect_vec();
    let is_plain =
        |term: &&str| term.replacen("...", "", 1).chars().all(|it| it.is_ascii_alphabetic());
    let fits = terms.len() == inputs.len() && terms.iter().chain(&kept).all(is_plain);
    ensure!(fits, "{equation:?} is no equation for {} inputs", inputs.len());

    // An ellipsis becomes letters that no equation has, aligned at its end.
    let spelled = |term: &str, count: usize| {
        let letters = (0..count as u32).rev().filter_map(|it| char::from_u32('一' as u32 + it));
        term.replacen("...", &letters.collect::<String>(), 1)
    };
    let hidden = |(term, x): (&&str, &Tensor)| match term.contains("...") {
        true => (x.rank() + 3).saturating_sub(term.len()),
        false => 0,
    };
    let most = terms.iter().zip(&inputs).map(hidden).max().unwrap_or(0);
    let single =
        given.chars().filter(|&it| it.is_ascii_alphabetic() && given.matches(it).count() == 1);
    let kept = kept.map_or_else(|| "...".chars().chain(single.sorted()).collect(), String::from);
    let kept = spelled(&kept, most);
    let terms = terms.iter().zip(&inputs).map(|pair| spelled(pair.0, hidden(pair))).collect_vec();

    let (mut x, mut own) = (inputs[0], terms[0].clone());
    for (number, next) in terms.iter().enumerate().skip(1) {
        let is_needed = |it: &char| {
            kept.contains(*it) || terms[number + 1..].iter().any(|term| term.contains(*it))
        };
        let between = own.chars().chain(next.chars()).unique().filter(is_needed).collect();
        let between: String = if number + 1 == terms.len() { kept.clone() } else { between };
        x =
            n.w.einsum(&format!("{own},{next}->{between}"), &[x.wide()?, inputs[number].wide()?])?;
        own = between;
    }
    if inputs.len() == 1 {
        x = n.w.einsum(&format!("{own}->{kept}"), &[x])?;
    }
    x.cast(inputs[0].element())
}
