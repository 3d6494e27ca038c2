//! What MLIR's TableGen files say of the operations that a program may use.

pub struct Operation {
    pub name: &'static str,
    pub operands: &'static [&'static str],
    pub attributes: &'static [Attribute],
    /// Whether it stores how many values each operand has.
    pub has_segments: bool,
    /// Whether MLIR 22 reads it in any syntax but the generic one.
    pub has_custom_form: bool,
}

pub struct Attribute {
    pub name: &'static str,
    pub form: Form,
    pub is_optional: bool,
}

/// What the newer syntax leaves out of an attribute's value.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// `1` for `1 : i32`.
    I32,
    /// `[1, 2]` for `array<i64: 1, 2>`, with this element type.
    Array(&'static str),
    /// `IGNORE` for `#tosa.nan_mode<IGNORE>`, with this mnemonic.
    Enum(&'static str),
    Other,
}

/// How many values each operand has, which the table does not count among the attributes.
const SEGMENTS: [&str; 2] = ["operandSegmentSizes", "operand_segment_sizes"];

/// Sorted by name. The compiler's `build.rs` writes the table.
#[derive(Clone, Copy)]
pub struct Operations(pub &'static [Operation]);

impl Operations {
    pub fn find(self, name: &[u8]) -> Option<&'static Operation> {
        let position = self.0.binary_search_by(|each| each.name.as_bytes().cmp(name));
        position.ok().map(|position| &self.0[position])
    }

    /// Those of the TOSA dialect.
    pub fn tosa(self) -> impl Iterator<Item = &'static Operation> {
        self.0.iter().filter(|each| each.name.starts_with("tosa."))
    }
}

impl Operation {
    /// Says why an attribute of this name is refused, if it is. One that the operation lacks could
    /// be meant to change its results, unless a dialect's prefix shows it to be an exporter's own.
    pub fn check_attribute(&self, given: &str) -> Result<(), String> {
        let has_prefix = given.split_once('.').is_some_and(|(dialect, _)| !dialect.is_empty());
        // A function's attributes, such as the names of its inputs, change no result.
        let is_harmless = has_prefix || SEGMENTS.contains(&given) || self.name == "func.func";
        if is_harmless || self.attribute(given.as_bytes()).is_some() {
            return Ok(());
        }
        let (name, given) = (self.name, &given[..given.floor_char_boundary(100)]);
        let cure = match self.meant_by(given) {
            Some(meant) => format!("did you mean '{meant}'?"),
            None => {
                let own: Vec<_> = self.attributes.iter().map(|attribute| attribute.name).collect();
                let own = if own.is_empty() { "none".into() } else { own.join(", ") };
                format!("it has {own}. If this is only a label, give it a prefix: 'my.{given}'")
            }
        };
        Err(format!("'{name}' has no attribute '{given}'; {cure}"))
    }

    /// The attribute that `given` may be a slip for.
    fn meant_by(&self, given: &str) -> Option<&'static str> {
        const MOST_SLIPS: usize = 2;
        let (given, names) = (given.to_lowercase(), self.attributes.iter().map(|each| each.name));
        let slips = names.map(|meant| (strsim::levenshtein(&given, meant), meant));
        let (_, meant) = slips.filter(|(n, meant)| *n <= MOST_SLIPS.min(meant.len() / 3)).min()?;
        Some(meant)
    }

    pub(crate) fn attribute(&self, name: &[u8]) -> Option<&'static Attribute> {
        self.attributes.iter().find(|each| each.name.as_bytes() == name)
    }
}
