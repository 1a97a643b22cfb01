//! Reads a table's columns, a part of the text on each thread.

use epiarbor_core::interrupt::checkpoint;
use epiarbor_core::memory::zeroed;
use epiarbor_core::simd::vectorized;
use epiarbor_core::{Error, Result, ensure};
use rayon::prelude::*;

use super::columns::{Column, Findings, Room, Rows, Stretch, Values, cut, without_gaps};
use super::layout::{Layout, count_lines, numbered_lines, whole_lines};
use super::window::{Misfit, Window};

const WINDOW_BYTES: usize = 1 << 15;
/// A wide table's window holds a few dozen rows, so that each column fills whole cache lines.
const WINDOW_BYTES_PER_COLUMN: usize = 64;
const LARGEST_WINDOW: usize = 1 << 30;
const SMALLEST_PART: usize = 1 << 18;
const PARTS_PER_THREAD: usize = 8;

/// Reads columns from `text`, whose lines end in `\n`, and whose first line is number `first_line`.
pub fn parse(
    text: &[u8],
    first_line: usize,
    layout: &Layout,
    columns: &[Column],
) -> Result<Vec<Values>> {
    let table = Table::new(text, first_line, layout);
    let rows = table.rooms.iter().sum();
    let mut rooms: Vec<Room> =
        columns.iter().map(|column| Room::new(column.kind, rows)).collect::<Result<_>>()?;
    let indices: Vec<usize> = columns.iter().map(|column| column.index).collect();
    let stretches = rooms.iter_mut().map(|room| room.stretches(&table.rooms)).collect();
    let (parts, found) = table.fill(&indices, stretches)?;
    rooms.into_par_iter().zip(found).map(|(room, found)| room.finish(&parts, &found)).collect()
}

/// Columns of numbers, one after another. Missing ones are NaN.
pub struct Matrix {
    pub values: Vec<f32>,
    pub rows: usize,
    /// Whether each column is [`Values::Odd`].
    pub is_odd: Vec<bool>,
}

/// As [`parse`], for many columns of numbers, in half the memory.
pub fn parse_matrix(
    text: &[u8],
    first_line: usize,
    layout: &Layout,
    indices: &[usize],
) -> Result<Matrix> {
    let table = Table::new(text, first_line, layout);
    let rows: usize = table.rooms.iter().sum();
    let mut values: Vec<f32> = zeroed(rows.saturating_mul(indices.len()))?;
    let columns = values.chunks_mut(rows.max(1));
    let stretches = columns.map(|column| cut(column, &table.rooms, Stretch::Singles)).collect();
    let (parts, found) = table.fill(indices, stretches)?;
    Ok(Matrix {
        values: without_gaps(values, &parts),
        rows: parts.iter().map(|part| part.filled).sum(),
        is_odd: found.iter().map(|column| column.iter().any(|part| part.is_odd)).collect(),
    })
}

struct Table<'a> {
    text: &'a [u8],
    first_line: usize,
    layout: &'a Layout,
    parts: Vec<(usize, &'a [u8])>,
    /// The most rows that each part can hold.
    rooms: Vec<usize>,
}

impl<'a> Table<'a> {
    fn new(text: &'a [u8], first_line: usize, layout: &'a Layout) -> Self {
        let size = text.len() / (PARTS_PER_THREAD * rayon::current_num_threads());
        let parts: Vec<_> = whole_lines(text, size.max(SMALLEST_PART)).collect();
        let shortest_row = if layout.short_rows { 1 } else { layout.width.max(1) };
        let room = |(_, part): &(usize, &[u8])| {
            let lines = count_lines(part) + usize::from(!part.ends_with(b"\n"));
            lines.min(part.len() / shortest_row + 1)
        };
        let rooms = parts.par_iter().map(room).collect();
        Self { text, first_line, layout, parts, rooms }
    }

    /// Fills each column's stretches. Returns the parts' rows, and each column's findings.
    fn fill(
        &self,
        indices: &[usize],
        stretches: Vec<Vec<Stretch>>,
    ) -> Result<(Vec<Rows>, Vec<Vec<Findings>>)> {
        ensure(self.layout.width > 0, "line 1: a table needs a column.")?;
        let stretches = transposed(stretches, self.parts.len());
        let tasks = self.parts.par_iter().zip(stretches).with_max_len(1);
        // All parts are finished, so that the error is that of the first wrong line.
        let outcomes: Vec<_> =
            tasks.map(|(&part, stretches)| self.fill_part(part, indices, stretches)).collect();
        let (filled, found): (Vec<_>, Vec<_>) = outcomes.into_iter().collect::<Result<_>>()?;
        let rows = self.rooms.iter().zip(filled).map(|(&room, filled)| Rows { room, filled });
        Ok((rows.collect(), transposed(found, indices.len())))
    }

    fn fill_part(
        &self,
        (offset, part): (usize, &[u8]),
        indices: &[usize],
        mut stretches: Vec<Stretch>,
    ) -> Result<(usize, Vec<Findings>)> {
        let needed = indices.iter().max().map_or(1, |last| last + 1);
        let size = WINDOW_BYTES.max(WINDOW_BYTES_PER_COLUMN.saturating_mul(self.layout.width));
        let mut found = vec![Findings::default(); indices.len()];
        let (mut window, mut rows) = (Window::default(), 0);
        for (start, lines) in whole_lines(part, size.min(LARGEST_WINDOW / 2)) {
            checkpoint()?;
            if lines.len() > LARGEST_WINDOW {
                let line = self.line_at(offset + start + lines.len() - 1);
                return Err(Error::Invalid(format!("line {line}: is too long.")));
            }
            let grid = window
                .grid(lines, self.layout, needed)
                .map_err(|misfit| self.refusal(offset + start, misfit))?;
            let missing = &self.layout.missing;
            for ((stretch, &index), found) in stretches.iter_mut().zip(indices).zip(&mut found) {
                vectorized(
                    #[inline(always)]
                    || stretch.fill(rows, (&grid, index), missing, found),
                );
            }
            rows += grid.rows();
        }
        Ok((rows, found))
    }

    fn line_at(&self, offset: usize) -> usize {
        self.first_line + count_lines(&self.text[..offset])
    }

    /// The error for a line of the window that starts at `offset`.
    fn refusal(&self, offset: usize, Misfit { line, fields }: Misfit) -> Error {
        let mut below = numbered_lines(&self.text[offset..]).skip(line + 1);
        let width = self.layout.width;
        let is_cut = fields < width && !below.any(|(_, line)| self.layout.is_row(line));
        Error::Invalid(format!(
            "line {}: has {fields} fields, but the table has {width}.{}",
            self.line_at(offset) + line,
            if is_cut { " Was the file cut short?" } else { "" }
        ))
    }
}

fn transposed<T>(rows: Vec<Vec<T>>, width: usize) -> Vec<Vec<T>> {
    let mut columns: Vec<Vec<T>> = (0..width).map(|_| Vec::with_capacity(rows.len())).collect();
    for row in rows {
        columns.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
    }
    columns
}
