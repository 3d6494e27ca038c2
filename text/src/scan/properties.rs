//! MLIR's parser drops a property that its operation does not have, and says nothing.

use super::Scanner;
use crate::lex::Token;

/// How many values each operand has, which the table does not count among the attributes.
const SEGMENTS: [&[u8]; 2] = [b"operandSegmentSizes", b"operand_segment_sizes"];

impl<'t> Scanner<'t> {
    /// A word or a string, which may be a key in the current operation's `<{...}>`.
    pub(super) fn check_property(&mut self, name: Token<'t>) {
        let key = name.unquoted();
        if let (Some(operation), [.., outer, _]) = (self.current, &self.brackets[..])
            && outer.has_properties
            && self.previous[0].is_any(&["{", ","])
            && operation.attribute(key).is_none()
            && !SEGMENTS.contains(&key)
        {
            let key = String::from_utf8_lossy(&key[..key.len().min(200)]);
            self.note(name, operation.ignores(&key));
        }
    }
}
