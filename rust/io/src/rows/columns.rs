//! Turns cells into columns. Each part of the text writes its own stretch of a column, in place.

use std::collections::BTreeSet;

use arrow_schema::DataType;
use epiarbor_core::Result;
use epiarbor_core::memory::zeroed;

use super::arrays::{self, ArrayData};
use super::cells::{Cell, NoNumber, cleaned};
use super::names::Names;
use super::window::Grid;

const NO_CODE: u32 = u32::MAX;
const NO_INTEGER: i64 = i64::MIN;

/// What a column's cells are.
#[derive(Clone, Copy)]
pub enum Kind<'a> {
    Text,
    /// Text with few distinct values.
    Label,
    /// Text that stands for its place in a list.
    Key(&'a Names),
    Integer,
    Number,
}

/// A column to read.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub index: usize,
    pub kind: Kind<'a>,
}

/// A column as read. Empty and missing cells, and keys that are not listed, are null.
pub enum Values {
    Array(ArrayData),
    /// Each row's place among the sorted labels, and those.
    Labels(ArrayData, Vec<String>),
    /// A cell is no number as programs write one, so the column must be read as text.
    Odd,
}

/// A stretch of a column that one part of the text fills.
pub enum Stretch<'a> {
    Lengths(&'a mut [u32]),
    Labels(&'a mut [u32], Box<SeenLabels>),
    Keys(&'a mut [u32], &'a Names),
    Integers(&'a mut [i64]),
    Numbers(&'a mut [f64]),
    Singles(&'a mut [f32]),
}

/// What else a part found in a column.
#[derive(Default, Clone)]
pub struct Findings {
    pub is_odd: bool,
    has_missing: bool,
    text: Vec<u8>,
    labels: Vec<String>,
}

impl Stretch<'_> {
    /// Reads a column of the grid into the rows from `first` on.
    #[inline(always)]
    pub fn fill(
        &mut self,
        first: usize,
        (grid, column): (&Grid, usize),
        missing: &[String],
        found: &mut Findings,
    ) {
        let small = grid.rows() > 0 && grid.cell(column).small().is_some_and(|it| it < 10_000_000);
        let mut note = |cause| match cause {
            NoNumber::Missing => found.has_missing = true,
            NoNumber::Odd => found.is_odd = true,
        };
        match self {
            Self::Lengths(lengths) => grid.read(column, &mut lengths[first..], |cell| {
                let text = cleaned(cell.bytes());
                found.text.extend_from_slice(&text);
                text.len() as u32
            }),
            Self::Labels(codes, known) => grid.read(
                column,
                &mut codes[first..],
                #[inline(always)]
                |cell| known.code_of(cell, &mut found.labels),
            ),
            Self::Keys(codes, known) => grid.read(
                column,
                &mut codes[first..],
                #[inline(always)]
                |cell| known.get(cell).or_else(|| cleaned_key(cell, known)).unwrap_or(NO_CODE),
            ),
            Self::Integers(values) => grid.read(
                column,
                &mut values[first..],
                #[inline(always)]
                |cell| cell.integer(small, missing).map_err(&mut note).unwrap_or(NO_INTEGER),
            ),
            Self::Numbers(values) => grid.read(
                column,
                &mut values[first..],
                #[inline(always)]
                |cell| cell.number(small, missing).map_err(&mut note).unwrap_or(f64::NAN),
            ),
            Self::Singles(values) => grid.read(
                column,
                &mut values[first..],
                #[inline(always)]
                |cell| cell.number(small, missing).map_err(&mut note).unwrap_or(f64::NAN) as f32,
            ),
        }
    }
}

/// The labels that a part has met.
pub struct SeenLabels {
    all: Names,
    /// Short ones by their hash, so that the chromosomes of an unsorted file cost no wrong branch.
    recent: [(u64, u32); 256],
}

impl SeenLabels {
    fn new() -> Box<Self> {
        // No cell of UTF-8 has these bytes.
        Box::new(Self { all: Names::default(), recent: [(u64::MAX, 0); 256] })
    }

    /// The cell's place in `labels`, to which it is added if it is new.
    #[inline(always)]
    fn code_of(&mut self, cell: Cell, labels: &mut Vec<String>) -> u32 {
        let Some([word]) = cell.words(0) else { return self.looked_up(cell, labels) };
        let slot = ((word ^ word >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 56) as usize;
        if self.recent[slot].0 != word {
            self.recent[slot] = (word, self.looked_up(cell, labels));
        }
        self.recent[slot].1
    }

    #[inline(never)]
    fn looked_up(&mut self, cell: Cell, labels: &mut Vec<String>) -> u32 {
        self.all.get(cell).unwrap_or_else(|| {
            // Files joined by `cat` and `paste` keep their byte-order marks.
            let label = String::from_utf8_lossy(&cleaned(cell.bytes())).replace('\u{feff}', "");
            self.all.insert(cell, labels.len() as u32);
            labels.push(label.trim().to_owned());
            labels.len() as u32 - 1
        })
    }
}

fn cleaned_key(cell: Cell, known: &Names) -> Option<u32> {
    let key = cleaned(cell.bytes());
    (key.len() < cell.bytes().len()).then(|| known.get(Cell::whole(&key)))?
}

/// The rows of a column that a part was given, and how many it filled.
#[derive(Clone, Copy)]
pub struct Rows {
    pub room: usize,
    pub filled: usize,
}

/// Room for a whole column.
pub enum Room<'a> {
    Lengths(Vec<u32>),
    Labels(Vec<u32>),
    Keys(Vec<u32>, &'a Names),
    Integers(Vec<i64>),
    Numbers(Vec<f64>),
}

impl<'a> Room<'a> {
    pub fn new(kind: Kind<'a>, rows: usize) -> Result<Self> {
        Ok(match kind {
            Kind::Text => Self::Lengths(zeroed(rows)?),
            Kind::Label => Self::Labels(zeroed(rows)?),
            Kind::Key(known) => Self::Keys(zeroed(rows)?, known),
            Kind::Integer => Self::Integers(zeroed(rows)?),
            Kind::Number => Self::Numbers(zeroed(rows)?),
        })
    }

    /// A stretch of each of these lengths.
    pub fn stretches(&mut self, lengths: &[usize]) -> Vec<Stretch<'_>> {
        match self {
            Self::Lengths(all) => cut(all, lengths, Stretch::Lengths),
            Self::Labels(all) => cut(all, lengths, |it| Stretch::Labels(it, SeenLabels::new())),
            Self::Keys(all, known) => cut(all, lengths, |it| Stretch::Keys(it, known)),
            Self::Integers(all) => cut(all, lengths, Stretch::Integers),
            Self::Numbers(all) => cut(all, lengths, Stretch::Numbers),
        }
    }

    /// Joins what the parts wrote and found.
    pub fn finish(self, parts: &[Rows], found: &[Findings]) -> Result<Values> {
        if found.iter().any(|part| part.is_odd) {
            return Ok(Values::Odd);
        }
        let has_missing = found.iter().any(|part| part.has_missing);
        let codes = |codes| arrays::numbers(DataType::UInt32, codes, |code| code == NO_CODE);
        Ok(Values::Array(match self {
            Self::Lengths(all) => {
                let texts: Vec<&[u8]> = found.iter().map(|part| &part.text[..]).collect();
                arrays::texts(&without_gaps(all, parts), texts.concat())?
            }
            Self::Labels(all) => {
                let mut all = without_gaps(all, parts);
                let labels = unify_labels(&mut all, parts, found);
                return Ok(Values::Labels(codes(all)?, labels));
            }
            Self::Keys(all, _) => codes(without_gaps(all, parts))?,
            Self::Integers(all) => {
                arrays::numbers(DataType::Int64, without_gaps(all, parts), |it| {
                    has_missing && it == NO_INTEGER
                })?
            }
            Self::Numbers(all) => {
                arrays::numbers(DataType::Float64, without_gaps(all, parts), |it| {
                    has_missing && it.is_nan()
                })?
            }
        }))
    }
}

pub fn cut<'a, T>(
    mut values: &'a mut [T],
    lengths: &[usize],
    stretch: impl Fn(&'a mut [T]) -> Stretch<'a>,
) -> Vec<Stretch<'a>> {
    lengths.iter().filter_map(|&length| values.split_off_mut(..length)).map(stretch).collect()
}

/// Closes up one column, or several in a row. A line that was no row leaves a gap.
pub fn without_gaps<T: Copy>(mut values: Vec<T>, parts: &[Rows]) -> Vec<T> {
    let (mut from, mut to) = (0, 0);
    while from < values.len() {
        for part in parts {
            if from != to {
                values.copy_within(from..from + part.filled, to);
            }
            (from, to) = (from + part.room, to + part.filled);
        }
    }
    values.truncate(to);
    values
}

/// Turns each part's own codes into places among the sorted labels of all, and returns those.
fn unify_labels(mut codes: &mut [u32], parts: &[Rows], found: &[Findings]) -> Vec<String> {
    let labels = found.iter().flat_map(|part| &part.labels).filter(|label| !label.is_empty());
    let labels: Vec<String> = labels.collect::<BTreeSet<_>>().into_iter().cloned().collect();
    let place = |label| labels.binary_search(label).map_or(NO_CODE, |place| place as u32);
    for (part, found) in parts.iter().zip(found) {
        let places: Vec<u32> = found.labels.iter().map(place).collect();
        for code in codes.split_off_mut(..part.filled).unwrap_or_default() {
            *code = places[*code as usize];
        }
    }
    labels
}
