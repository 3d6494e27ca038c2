//! Names for variables: distinct, and no word of any language or of our helpers.

use std::collections::HashSet;

use super::language::is_reserved;

#[derive(Default)]
pub struct Namer {
    /// The names in scope, outermost first.
    taken: Vec<String>,
    known: HashSet<String>,
}

impl Namer {
    pub fn name(&mut self, hint: &str) -> String {
        let stem = identifier(hint);
        let separator = if stem.ends_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
        let numbered = (1..).map(|number| format!("{stem}{separator}{number}"));
        let mut names = [stem.clone()].into_iter().chain(numbered);
        let name = names.find(|name| !self.known.contains(name) && !is_reserved(name));
        let name = name.expect("names are endless");
        self.taken.push(name.clone());
        self.known.insert(name.clone());
        name
    }

    /// What a loop inside those that are open would call its counter.
    pub fn free_counter(&self) -> &'static str {
        let mut letters = ["i", "j", "k", "l", "m", "n"].into_iter();
        letters.find(|letter| !self.known.contains(*letter)).unwrap_or("i")
    }

    pub fn open_scope(&self) -> usize {
        self.taken.len()
    }

    pub fn close_scope(&mut self, opened: usize) {
        for name in self.taken.split_off(opened) {
            self.known.remove(&name);
        }
    }
}

/// The letters and digits of `text`, joined by single underscores, since C++ reserves double ones.
pub fn identifier(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let joined = words.collect::<Vec<_>>().join("_");
    if joined.starts_with(|c: char| c.is_ascii_alphabetic()) {
        joined
    } else {
        format!("value{joined}")
    }
}

/// Text that cannot end a `//` comment early, nor continue it on the next line.
pub fn comment(text: &str) -> String {
    let is_plain = |c: char| (c == ' ' || c.is_ascii_graphic()) && c != '\\';
    let escape =
        |c: char| if is_plain(c) { c.to_string() } else { format!("<U+{:04X}>", u32::from(c)) };
    text.chars().map(escape).collect::<String>().replace("??", "? ?")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_avoid_each_other_and_every_language() {
        let mut namer = Namer::default();
        let hints =
            ["sum", "sum", "in0", "in0", "half", "thread", "float4", "to_bf16", "__a b", "7"];
        let wanted = [
            "sum",
            "sum1",
            "in0",
            "in0_1",
            "half1",
            "thread1",
            "float4_1",
            "to_bf16_1",
            "a_b",
            "value7",
        ];
        assert_eq!(hints.map(|hint| namer.name(hint)), wanted);
    }
}
