//! Writes what tosac did with a program as one HTML page.
//!
//! This crate serves `tosac report`, and its interface may change in any release. The page holds a
//! [`Report`] as JSON, and the scripts of `page/` draw it.

#![forbid(unsafe_code)]

mod data;

pub use data::*;

/// All but `start.js` only declare things.
const SCRIPT: &str = concat!(
    include_str!("../page/elements.js"),
    include_str!("../page/words.js"),
    include_str!("../page/listing.js"),
    include_str!("../page/bands.js"),
    include_str!("../page/layout.js"),
    include_str!("../page/graph.js"),
    include_str!("../page/launches.js"),
    include_str!("../page/workspace.js"),
    include_str!("../page/stages.js"),
    include_str!("../page/details.js"),
    include_str!("../page/summary.js"),
    include_str!("../page/start.js"),
);

impl Report {
    /// The whole page, which loads nothing else.
    pub fn to_html(&self) -> String {
        // With no `<` in it, nothing in the data can end its element. Scripts show it only as text.
        let data = serde_json::to_string(self).expect("plain data is always JSON");
        let data = data.replace('<', "\\u003c");
        format!(
            include_str!("../page/page.html"),
            style = include_str!("../page/page.css"),
            data = data,
            script = SCRIPT,
        )
    }
}
