//! What MLIR's TableGen files say of the operations that a program may use.

pub struct Operation {
    pub name: &'static str,
    pub operands: &'static [&'static str],
    pub attributes: &'static [Attribute],
    /// Whether it stores how many values each operand has.
    pub(crate) has_segments: bool,
    /// Whether MLIR 22 reads it in any syntax but the generic one.
    pub(crate) has_custom_form: bool,
}

pub struct Attribute {
    pub name: &'static str,
    pub(crate) form: Form,
    pub(crate) is_optional: bool,
}

/// What the newer syntax leaves out of an attribute's value.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    /// `1` for `1 : i32`.
    I32,
    /// `[1, 2]` for `array<i64: 1, 2>`, with this element type.
    Array(&'static str),
    /// `IGNORE` for `#tosa.nan_mode<IGNORE>`, with this mnemonic.
    Enum(&'static str),
    Other,
}

/// Sorted by name.
const OPERATIONS: &[Operation] = include!(concat!(env!("OUT_DIR"), "/operations.rs"));

pub fn find(name: &[u8]) -> Option<&'static Operation> {
    let position = OPERATIONS.binary_search_by(|each| each.name.as_bytes().cmp(name));
    position.ok().map(|position| &OPERATIONS[position])
}

/// The operations of the TOSA dialect.
pub fn tosa() -> impl Iterator<Item = &'static Operation> {
    OPERATIONS.iter().filter(|each| each.name.starts_with("tosa."))
}

impl Operation {
    /// The attribute that `given` may be a slip for.
    pub fn meant_by(&self, given: &str) -> Option<&'static str> {
        const MOST_SLIPS: usize = 2;
        self.attributes.iter().map(|attribute| attribute.name).find(|meant| {
            given.len().abs_diff(meant.len()) <= MOST_SLIPS
                && strsim::levenshtein(&given.to_lowercase(), meant)
                    <= MOST_SLIPS.min(meant.len() / 3)
        })
    }

    /// What to say of an attribute that it does not have.
    pub fn ignores(&self, given: &str) -> String {
        let guess = self.meant_by(given).map(|meant| format!("; was '{meant}' meant?"));
        format!("'{}' ignores the attribute '{given}'{}", self.name, guess.unwrap_or_default())
    }

    pub(crate) fn attribute(&self, name: &[u8]) -> Option<&'static Attribute> {
        self.attributes.iter().find(|each| each.name.as_bytes() == name)
    }
}
