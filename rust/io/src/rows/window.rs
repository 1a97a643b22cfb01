//! Finds the fields of some lines at once.
//!
//! Most windows are a regular grid, whose separators are found 64 bytes at a time (Langdale and
//! Lemire 2019, VLDB Journal 28:941). Any other is first copied into one, line by line.

use epiarbor_core::simd::vectorized;
use memchr::memchr;
use wide::u8x16;

use super::cells::{Cell, cleaned};
use super::fields::{SPACES, split_fields};
use super::layout::Layout;

const BLOCK: usize = 64;

/// The fields of some rows.
pub struct Grid<'a> {
    text: &'a [u8],
    /// Where each field starts, row after row, and where the next would. One byte parts two fields.
    starts: &'a [u32],
    width: usize,
}

impl<'a> Grid<'a> {
    pub fn rows(&self) -> usize {
        (self.starts.len() - 1) / self.width
    }

    /// A cell by its place among all, row after row.
    #[inline(always)]
    pub fn cell(&self, field: usize) -> Cell<'a> {
        let (end, start) = (self.starts[field + 1] as usize - 1, self.starts[field] as usize);
        Cell::ending(&self.text[..end], end - start)
    }

    /// Writes what `read` makes of a column's cell in each row.
    #[inline(always)]
    pub fn read<T>(&self, column: usize, values: &mut [T], mut read: impl FnMut(Cell<'a>) -> T) {
        let mut field = column;
        for value in &mut values[..self.rows()] {
            *value = read(self.cell(field));
            field += self.width;
        }
    }
}

/// A line that is no row of the table.
pub struct Misfit {
    /// Counted from 0, within the window.
    pub line: usize,
    pub fields: usize,
}

/// Room that serves one window after another.
#[derive(Default)]
pub struct Window {
    starts: Vec<u32>,
    tidied: Vec<u8>,
}

impl Window {
    /// The grid of whole `lines`, which are shorter than 2 GiB. It has at least `needed` columns.
    pub fn grid<'a>(
        &'a mut self,
        lines: &'a [u8],
        layout: &Layout,
        needed: usize,
    ) -> Result<Grid<'a>, Misfit> {
        let regular = vectorized(
            #[inline(always)]
            || self.scan(lines, layout, needed),
        );
        if let Some((fields, width)) = regular {
            return Ok(Grid { text: lines, starts: &self.starts[..=fields], width });
        }
        let fields = self.tidy(lines, layout, needed)?;
        Ok(Grid { text: &self.tidied, starts: &self.starts[..=fields], width: needed })
    }

    /// The numbers of fields in all and in a row, if all lines are rows with as many.
    #[inline(always)]
    fn scan(&mut self, lines: &[u8], layout: &Layout, needed: usize) -> Option<(usize, usize)> {
        if self.starts.len() < lines.len() + 2 * BLOCK {
            self.starts = vec![0; lines.len() + 2 * BLOCK];
        }
        let (fields, rows) = if memchr(b'"', lines).is_some() {
            find_starts::<true>(lines, layout.separator, &mut self.starts)?
        } else {
            find_starts::<false>(lines, layout.separator, &mut self.starts)?
        };
        let (starts, width) = (&self.starts[..=fields], fields.checked_div(rows)?);
        if width < layout.width.max(needed) || width * rows != fields || !lines.ends_with(b"\n") {
            return None;
        }
        let is_row = |row: &[u32]| {
            let (line, end) = lines[row[0] as usize..].split_at((row[width] - row[0] - 1) as usize);
            let extra_bytes = (row[width] - row[layout.width]) as usize - (width - layout.width);
            let may_have_mark = line.first() == Some(&0xef);
            end[0] == b'\n' && extra_bytes == 0 && !may_have_mark && layout.is_row(line)
        };
        let has_runs = layout.separator == SPACES
            && (!lines.is_ascii()
                || memchr::memchr3(b'\t', b'\x0b', b'\x0c', lines).is_some()
                || starts.windows(2).fold(false, |any, pair| any | (pair[1] - pair[0] == 1)));
        (!has_runs && starts.windows(width + 1).step_by(width).all(is_row))
            .then_some((fields, width))
    }

    /// Copies the first `needed` fields of each row, and returns how many that makes.
    fn tidy(&mut self, lines: &[u8], layout: &Layout, needed: usize) -> Result<usize, Misfit> {
        let Self { starts, tidied } = self;
        starts.truncate(1);
        tidied.clear();
        let mut keep = |field: &[u8]| {
            tidied.extend_from_slice(field);
            tidied.push(b'\n');
            starts.push(tidied.len() as u32);
        };
        for (number, line) in layout.rows(lines) {
            // People type spaces in the rows that they add to a file of tabs.
            let is_typed =
                !layout.short_rows && layout.width > 1 && memchr(layout.separator, line).is_none();
            let (mut fields, mut has_extra) = (0, false);
            for field in split_fields(line, if is_typed { SPACES } else { layout.separator }) {
                if fields < needed {
                    keep(field);
                }
                has_extra |= fields >= layout.width && !cleaned(field).is_empty();
                fields += 1;
            }
            if has_extra || (fields < layout.width && !layout.short_rows) {
                return Err(Misfit { line: number, fields });
            }
            (fields..needed).for_each(|_| keep(b""));
        }
        Ok(starts.len() - 1)
    }
}

/// Notes what follows each separator and line end, from `starts[1]` on, and counts the fields and
/// the lines. None if one of them may lie between quotes.
#[inline(always)]
fn find_starts<const QUOTES: bool>(
    text: &[u8],
    separator: u8,
    starts: &mut [u32],
) -> Option<(usize, usize)> {
    let (blocks, rest) = text.as_chunks::<BLOCK>();
    let mut last = [0; BLOCK];
    last[..rest.len()].copy_from_slice(rest);
    let (mut fields, mut lines, mut quoted) = (0, 0, 0);
    for (number, block) in blocks.iter().chain([&last]).enumerate() {
        let line_ends = places_of(b'\n', block);
        let mut ends = line_ends | places_of(separator, block);
        if QUOTES {
            let was_open = (quoted as i64 >> 63) as u64;
            quoted = running_parity(places_of(b'"', block)) ^ was_open;
            if quoted & ends != 0 {
                return None;
            }
        }
        let count = ends.count_ones() as usize;
        // Eight at a time, needed or not, is faster than a loop whose length cannot be foreseen.
        for eight in starts[fields + 1..].as_chunks_mut::<8>().0.iter_mut().take(count.div_ceil(8))
        {
            for start in eight {
                *start = (number * BLOCK) as u32 + ends.trailing_zeros() + 1;
                ends &= ends.wrapping_sub(1);
            }
        }
        fields += count;
        lines += line_ends.count_ones() as usize;
    }
    Some((fields, lines))
}

/// A bit for each place in the block that holds `byte`.
#[inline(always)]
fn places_of(byte: u8, block: &[u8; BLOCK]) -> u64 {
    let mut places = 0;
    for (index, part) in block.as_chunks().0.iter().enumerate() {
        let equal = u8x16::new(*part).simd_eq(u8x16::splat(byte));
        places |= u64::from(equal.to_bitmask()) << (16 * index);
    }
    places
}

/// Sets each bit at or below which an odd number of bits is set.
#[inline(always)]
fn running_parity(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].iter().fold(bits, |bits, shift| bits ^ bits << shift)
}
