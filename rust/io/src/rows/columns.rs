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
    Labels(&'a mut [u32], Box<Names>),
    Keys(&'a mut [u32], &'a Names),
    Integers(&'a mut [i64]),
    Numbers(&'a mut [f64]),
    Singles(&'a mut [f32]),
}

/// What else a part found in a column.
#[derive(Default, Clone)]
pub struct Findings {
    pub is_odd: bool,
    text: Vec<u8>,
    labels: Vec<String>,
}

impl Stretch<'_> {
    /// Reads a column of the grid into the rows from `first` on.
    pub fn fill(
        &mut self,
        first: usize,
        (grid, index): (&Grid, usize),
        missing: &[String],
        found: &mut Findings,
    ) {
        let cells = grid.column(index);
        let mut note = |cause| found.is_odd |= matches!(cause, NoNumber::Odd);
        match self {
            Self::Lengths(lengths) => write(&mut lengths[first..], cells, |cell| {
                let text = cleaned(cell.bytes());
                found.text.extend_from_slice(&text);
                text.len() as u32
            }),
            Self::Labels(codes, known) => {
                // Sorted files repeat one chromosome, which needs no lookup.
                let mut last = (None, 0);
                write(&mut codes[first..], cells, |cell| {
                    let word = cell.words::<1>();
                    if word.is_none() || word != last.0 {
                        let code = known.get(cell);
                        let new = || add_label(cell, known, &mut found.labels);
                        last = (word, code.unwrap_or_else(new));
                    }
                    last.1
                });
            }
            Self::Keys(codes, known) => write(&mut codes[first..], cells, |cell| {
                known.get(cell).or_else(|| cleaned_key(cell, known)).unwrap_or(NO_CODE)
            }),
            Self::Integers(values) => write(&mut values[first..], cells, |cell| {
                cell.integer(missing).map_err(&mut note).unwrap_or(NO_INTEGER)
            }),
            Self::Numbers(values) => write(&mut values[first..], cells, |cell| {
                cell.number(missing).map_err(&mut note).unwrap_or(f64::NAN)
            }),
            Self::Singles(values) => write(&mut values[first..], cells, |cell| {
                cell.number(missing).map_err(&mut note).unwrap_or(f64::NAN) as f32
            }),
        }
    }
}

#[inline(always)]
fn write<'a, T>(
    values: &mut [T],
    cells: impl Iterator<Item = Cell<'a>>,
    mut read: impl FnMut(Cell<'a>) -> T,
) {
    for (value, cell) in values.iter_mut().zip(cells) {
        *value = read(cell);
    }
}

#[cold]
fn add_label(cell: Cell, known: &mut Names, labels: &mut Vec<String>) -> u32 {
    // Files joined by `cat` and `paste` keep their byte-order marks.
    let label = String::from_utf8_lossy(&cleaned(cell.bytes())).replace('\u{feff}', "");
    let code = labels.len() as u32;
    labels.push(label.trim().to_owned());
    known.insert(cell, code);
    code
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
            Self::Labels(all) => cut(all, lengths, |it| Stretch::Labels(it, Box::default())),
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
                arrays::numbers(DataType::Int64, without_gaps(all, parts), |it| it == NO_INTEGER)?
            }
            Self::Numbers(all) => {
                arrays::numbers(DataType::Float64, without_gaps(all, parts), f64::is_nan)?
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
