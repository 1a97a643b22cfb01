//! The one reader of rows: delimited text in, Arrow arrays out.
//!
//! Python finds a table's [`Layout`]. The text is then cut into a part for each task, and each part
//! into windows that fit the cache. A window's fields are found first, and read column by column.

mod arrays;
mod cells;
mod columns;
mod fields;
mod layout;
mod names;
mod parse;
mod wig;
mod window;

pub use arrays::{ArrayData, exported};
pub use cells::cleaned;
pub use columns::{Column, Kind, Values};
pub use fields::split_fields;
pub use layout::{Layout, count_lines, data_lines, holds_data, is_numbered_row, is_plain_ascii};
pub use names::Names;
pub use parse::{Matrix, parse, parse_matrix};
pub use wig::wig_as_bedgraph;
