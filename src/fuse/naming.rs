//! Names a kernel for what it does.

use itertools::Itertools;

use crate::graph::Origin;
use crate::graph::operation::Kind;

const MOST_WORDS: usize = 4;

/// Operations that only move data.
const MOVES: &str = "fill broadcast reshape identity slice cast tile transpose \
    view unsafe_view t permute expand clone squeeze unsqueeze to_copy alias detach split";

const PRODUCTS: [&str; 5] = ["matmul", "linear", "mm", "addmm", "bmm"];

/// What exporters write out as several operations. Longer forms come first.
const IDIOMS: [(&str, &str); 12] = [
    ("reduce_max sub exp reduce_sum reciprocal mul equal reduce_all select", "softmax"),
    ("reduce_max sub exp reduce_sum reciprocal mul", "softmax"),
    ("reduce_max sub exp reduce_sum log sub", "log_softmax"),
    (
        "reduce_sum mul sub mul reduce_sum mul reduce_sum mul add rsqrt sub mul mul add",
        "layer_norm",
    ),
    ("reduce_sum mul sub mul reduce_sum mul reduce_sum mul add rsqrt sub mul", "layer_norm"),
    ("mul reduce_sum mul add rsqrt mul mul", "rms_norm"),
    ("pow reduce_sum mul add rsqrt mul mul", "rms_norm"),
    ("pow mean add rsqrt mul mul", "rms_norm"),
    ("mul mean add rsqrt mul mul", "rms_norm"),
    ("mul erf add mul mul", "gelu"),
    ("mul pow mul add mul tanh add mul", "gelu"),
    ("maximum minimum", "clamp"),
];

/// The first few source operations that do more than move data.
pub fn stem(kind: Kind, origins: &[Origin]) -> String {
    if kind == Kind::Attention {
        return kind.name().to_owned();
    }
    let is_plain = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let names = origins.iter().filter_map(|origin| {
        ["tosa.", "tosac.", "linalg.", "aten."]
            .into_iter()
            .find_map(|dialect| origin.name().strip_prefix(dialect))
            .map(|name| name.trim_matches('_'))
    });
    let mut names: Vec<&str> = names.filter(is_plain).filter(|name| *name != "generic").collect();
    let computes = |name: &&str| !MOVES.split(' ').contains(name);
    if names.iter().any(computes) {
        names.retain(computes);
    }
    let (mut rest, mut words) = (&names[..], Vec::new());
    while !rest.is_empty() {
        let idioms = IDIOMS.iter().map(|(steps, name)| (steps.split(' ').collect(), *name));
        let mut forms = idioms.chain([(vec![rest[0]], rest[0])]);
        let (steps, word) = forms.find(|(steps, _)| rest.starts_with(steps)).unwrap_or_default();
        if !words.contains(&word) {
            words.push(word);
        }
        rest = &rest[steps.len()..];
    }
    // What unpacks a weight says less than its product does.
    if let Some(product) = words.iter().position(|it| PRODUCTS.contains(it)).filter(|&it| it > 1) {
        let norms = words.drain(..product).filter(|it| it.ends_with("norm")).collect_vec();
        words.splice(..0, norms);
    }
    words.truncate(MOST_WORDS);
    if words.is_empty() { kind.name().to_owned() } else { words.join("_") }
}
