//! Picks the helper functions and types that some code uses. In the files of `include/`, each
//! starts with a line `//@ NAME`, and uses only those before it. A language's own replaces a common one.
//! An entry with an `#error` checks the GPU for all the helpers that its line names.

use std::collections::HashSet;

use super::language::{COMMON_HELPERS, Language, lane_types};

const MARK: &str = "//@ ";

/// Stands where the vector types are defined.
const VECTORS: &str = "VECTORS";

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The words of some code, without its comments.
pub fn tokens(code: &str) -> impl Iterator<Item = &str> {
    let lines = code.lines().map(|line| line.split("//").next().unwrap_or_default());
    lines.flat_map(|line| line.split(|c| !is_word(c))).filter(|word| !word.is_empty())
}

fn entries(file: &str) -> impl Iterator<Item = (&str, &str)> {
    file.split(MARK).skip(1).filter_map(|entry| entry.split_once('\n'))
}

pub fn names(file: &str) -> impl Iterator<Item = &str> {
    entries(file).flat_map(|(names, _)| names.split(' '))
}

/// `text` with each word as `spell` gives it.
pub fn respelled<'t>(text: &'t str, spell: impl Fn(&'t str) -> &'t str) -> String {
    let pieces = text.split_inclusive(|c| !is_word(c));
    pieces
        .flat_map(|piece| {
            let (word, rest) = piece.split_at(piece.trim_end_matches(|c| !is_word(c)).len());
            [spell(word), rest]
        })
        .collect()
}

/// The definitions that `code` needs, in an order that compiles.
pub fn needed_by(language: &Language, code: &str, subgroup_size: i64) -> String {
    let mut all: Vec<(String, String)> = Vec::new();
    let own: Vec<&str> = names(language.helpers).collect();
    let common = entries(COMMON_HELPERS)
        .filter(|(name, _)| !own.contains(name) && language.word(name) == *name);
    let (types, functions): (Vec<_>, Vec<_>) =
        common.partition(|(_, text)| text.contains("using "));
    let (checks, helpers): (Vec<_>, Vec<_>) =
        entries(language.helpers).partition(|(_, text)| text.contains("#error"));
    for (name, text) in [checks, types, helpers, functions].concat() {
        if name != VECTORS {
            all.push((name.into(), respelled(text.trim_end(), |word| language.word(word))));
            continue;
        }
        for (scalar, lanes) in lane_types().flat_map(|scalar| [2, 4, 8, 16].map(|n| (scalar, n))) {
            let (name, scalar, count) =
                (language.vector_name(scalar, lanes), language.scalar(scalar), lanes.to_string());
            let text = language.vector.unwrap_or_default().replace("NAME", &name);
            all.push((name, text.replace("SCALAR", &scalar).replace("COUNT", &count)));
        }
    }

    let subgroup = format!("SUBGROUP_{subgroup_size}");
    let mut used: HashSet<&str> = tokens(code).chain([subgroup.as_str()]).collect();
    let mut text = String::new();
    for (names, definition) in all.iter().rev() {
        if names.split(' ').any(|name| used.contains(name)) {
            used.extend(tokens(definition));
            let is_alias = |text: &str| text.starts_with("using ");
            let gap = if is_alias(definition) && is_alias(&text) { "\n" } else { "\n\n" };
            text = format!("{definition}{gap}{text}");
        }
    }
    text
}
