//! What TOSA lacks is a `tosa.custom` of the domain `tosac`, with its options in `implementation_attrs`.

use std::collections::BTreeMap;

use super::{COMBINER, Lowering, scan, sort, update};
use crate::error::{Error, Result};
use crate::graph::TensorId;
use crate::graph::size::Size;
use crate::mlir::{Attr, Op};

type Rule = fn(&mut Lowering, &Options) -> Result<Vec<TensorId>>;

/// Each with its options. One that takes a value ends in `=`.
const OPERATIONS: [(&str, Rule, &[&str]); 4] = [
    ("reduce", scan::reduce, &["axis=", "combiner="]),
    ("scan", scan::scan, &["axis=", "combiner=", "exclusive", "reverse"]),
    ("sort", sort::sort, &["axis=", "descending", "k="]),
    ("update", update::update, &["axis=", "combiner=", "unique"]),
];

pub fn is_ours(op: Op) -> bool {
    op.is("tosa.custom")
        && op.attr("domain_name").and_then(Attr::string).as_deref() == Some("tosac")
}

pub struct Options {
    /// An axis of the first operand.
    pub axis: usize,
    given: BTreeMap<String, String>,
}

impl Options {
    pub fn has(&self, flag: &str) -> bool {
        self.given.contains_key(flag)
    }

    /// `name` ends in `=`.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.given.get(name).map(String::as_str)
    }
}

pub fn lower(l: &mut Lowering) -> Result<Vec<TensorId>> {
    let name = l.op.get("operator_name", Attr::string)?;
    let Some(&(name, rule, known)) = OPERATIONS.iter().find(|it| it.0 == name) else {
        let names = OPERATIONS.map(|it| it.0).join(", ");
        return Err(Error::unsupported(format!(
            "the operator '{name}' of the domain tosac, which has {names}"
        )));
    };
    let mut given = BTreeMap::new();
    for word in l.op.get("implementation_attrs", Attr::string)?.split_whitespace() {
        let (option, value) = word.split_at(word.find('=').map_or(word.len(), |at| at + 1));
        let unknown = format!("{name} has no option '{option}'; it has {}", known.join(", "));
        l.require(known.contains(&option), &unknown)?;
        let is_new = given.insert(option.to_owned(), value.to_owned()).is_none();
        l.require(is_new, &format!("'{option}' is given twice"))?;
    }
    for attribute in l.op.foreign_attrs().into_iter().filter(|it| it.starts_with("tosac.")) {
        let is_known = attribute == COMBINER && matches!(name, "reduce" | "scan");
        l.require(is_known, &format!("{name} has no attribute '{attribute}'"))?;
    }
    l.require(!l.inputs.is_empty(), "it needs an operand")?;
    let axis = given.get("axis=").and_then(|axis| axis.parse().ok());
    let axis = axis.filter(|&axis| axis < l.shape(l.inputs[0]).len());
    let axis = axis.ok_or_else(|| l.invalid("'axis=' must give an axis of the first operand"))?;
    if &*l.origins[0].operation == "tosa.custom" {
        l.origins[0].operation = format!("tosac.{name}").into();
    }
    let results = rule(l, &Options { axis, given })?;
    l.require(
        results.len() == l.op.results().len(),
        &format!("this {name} has {} results", results.len()),
    )?;
    Ok(results)
}

impl Lowering<'_, '_> {
    /// Demands that the first `count` operands have one shape, and returns that.
    pub(super) fn common_shape(&mut self, count: usize) -> Result<Vec<Size>> {
        let mut shape = self.shape(self.inputs[0]);
        for operand in 1..count {
            shape = self.same_shape(
                &shape,
                &self.shape(self.inputs[operand]),
                "its operands differ in shape",
            )?;
        }
        Ok(shape)
    }
}
