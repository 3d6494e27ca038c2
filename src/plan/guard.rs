//! The sizes at which the host takes a variant.

use std::fmt;

use itertools::Itertools;

use crate::graph::size::Size;

#[derive(Clone, Copy)]
pub enum Test {
    AtMost(Size, i64),
    AtLeast(Size, i64),
    Multiple(Size, i64),
    Equal(Size, Size),
}

/// All of its tests must hold.
#[derive(Clone, Default)]
pub struct Guard(pub Vec<Test>);

impl Guard {
    pub fn and(&self, other: &Guard) -> Guard {
        Guard([&self.0[..], &other.0].concat())
    }

    /// Not negative where it holds.
    pub fn margin(&self) -> Size {
        let margin = |test: &Test| match *test {
            Test::AtMost(size, most) => -size.length() + most,
            Test::AtLeast(size, least) => size.length() - least,
            Test::Multiple(size, of) => -size.length().modulo(of),
            Test::Equal(a, b) => a.length().equals(b.length()),
        };
        self.0.iter().map(margin).reduce(Size::min).unwrap_or_default()
    }

    /// What the names of its kernels end in.
    pub fn suffix(&self) -> String {
        let word = |test: &Test| match test {
            Test::AtMost(_, most) => format!("_upto{most}"),
            Test::AtLeast(_, least) => format!("_from{least}"),
            Test::Multiple(..) | Test::Equal(..) => "_aligned".into(),
        };
        self.0.iter().map(word).dedup().collect()
    }
}

impl fmt::Display for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |test: &Test| match test {
            Test::AtMost(size, most) => format!("{size} <= {most}"),
            Test::AtLeast(size, least) => format!("{size} >= {least}"),
            Test::Multiple(size, of) => format!("{size} % {of} == 0"),
            Test::Equal(a, b) => format!("{a} == {b}"),
        };
        write!(f, "{}", self.0.iter().map(text).join(" and "))
    }
}
