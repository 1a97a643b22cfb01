//! Finds which sequences hold which motifs.
//!
//! A motif is given as costs: by how much each base of each column scores less than the best one.
//! A site matches if its costs add up to no more than the motif's budget. Motifs lie along the lanes
//! of the registers, and the costs of four columns are looked up at once, by the word of four bases.
//! Costs are single bytes, so that a batch's tables stay in the first cache.

use rayon::prelude::*;

use crate::interrupt::checkpoint;
use crate::simd::vectorized;
use crate::{Result, ensure};

/// The cost of A, C, G and T.
pub type Column = [u8; 4];

/// Any base but A, C, G and T, and whatever follows a sequence's end. No site covers one.
const UNKNOWN: u8 = 4;
const LETTERS: usize = 5;
const WORD: usize = 4;
const WORDS: usize = LETTERS.pow(WORD as u32);
/// A table has a power of two of rows, so that a masked word needs no check of bounds.
const TABLE_ROWS: usize = WORDS.next_power_of_two();
/// Half of them hold motifs, and the other half their reverse complements.
const LANES: usize = 64;
const MOTIFS_AT_ONCE: usize = LANES / 2;
/// Enough bases to repay loading a batch's tables into the cache.
const BASES_AT_ONCE: usize = 1 << 17;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Costs([u8; LANES]);

impl Costs {
    #[inline(always)]
    #[allow(clippy::needless_range_loop)] // `zip` is not inlined in every build.
    fn add_to(&self, totals: &mut [u8; LANES]) {
        for lane in 0..LANES {
            totals[lane] = totals[lane].saturating_add(self.0[lane]);
        }
    }
}

/// A motif's columns and its budget.
#[derive(Debug, Clone, Copy)]
pub struct Motif<'a> {
    pub columns: &'a [Column],
    pub budget: u8,
}

/// Motifs of about one width.
struct Batch {
    motifs: Vec<usize>,
    /// For each four columns, the costs of each word.
    tables: Vec<[Costs; TABLE_ROWS]>,
}

impl Batch {
    fn new(all: &[Motif], motifs: &[usize]) -> Self {
        let width = motifs.iter().map(|&motif| all[motif].columns.len()).max().unwrap_or(0);
        let mut tables = vec![[Costs([0; LANES]); TABLE_ROWS]; width.div_ceil(WORD)];
        for (lane, &motif) in motifs.iter().enumerate() {
            let forward = all[motif].columns;
            let reverse: Vec<_> = forward.iter().rev().map(|&[a, c, g, t]| [t, g, c, a]).collect();
            for (lane, columns) in [(lane, forward), (lane + MOTIFS_AT_ONCE, &reverse)] {
                for (table, columns) in tables.iter_mut().zip(columns.chunks(WORD)) {
                    for (word, costs) in table[..WORDS].iter_mut().enumerate() {
                        costs.0[lane] = cost_of_word(columns, word);
                    }
                }
            }
        }
        Self { motifs: motifs.to_vec(), tables }
    }

    /// Each lane's least cost over the first `starts` places, and a few that follow the sequence.
    #[inline(always)]
    fn least_costs(&self, words: &[u16], starts: usize) -> [u8; LANES] {
        let mut least = [u8::MAX; LANES];
        for start in (0..starts.div_ceil(WORD)).map(|step| step * WORD) {
            // Four starts side by side. As an array, their totals would not stay in registers.
            let [mut a, mut b, mut c, mut d] = [[0_u8; LANES]; WORD];
            for (part, table) in self.tables.iter().enumerate() {
                let words = &words[start + part * WORD..][..WORD];
                let costs = |place: usize| &table[usize::from(words[place]) % TABLE_ROWS];
                costs(0).add_to(&mut a);
                costs(1).add_to(&mut b);
                costs(2).add_to(&mut c);
                costs(3).add_to(&mut d);
            }
            for lane in 0..LANES {
                least[lane] = least[lane].min(a[lane]).min(b[lane]).min(c[lane]).min(d[lane]);
            }
        }
        least
    }
}

/// The first base of a word is its lowest digit.
fn cost_of_word(columns: &[Column], mut word: usize) -> u8 {
    let mut total: u8 = 0;
    for column in columns {
        total = total.saturating_add(column.get(word % LETTERS).copied().unwrap_or(u8::MAX));
        word /= LETTERS;
    }
    total
}

/// The word that starts at each base, and `padding` more.
fn words_of(sequence: &[u8], padding: usize) -> Vec<u16> {
    let mut letters = vec![UNKNOWN; sequence.len() + padding + WORD - 1];
    for (letter, &base) in letters.iter_mut().zip(sequence) {
        let is = |known: u8| u8::from(base == known);
        *letter = UNKNOWN - 4 * is(b'A') - 3 * is(b'C') - 2 * is(b'G') - is(b'T');
    }
    let mut words = vec![0; sequence.len() + padding];
    for digit in (0..WORD).rev() {
        for (word, &letter) in words.iter_mut().zip(&letters[digit..]) {
            *word = *word * LETTERS as u16 + u16::from(letter);
        }
    }
    words
}

/// A row of bits for each sequence, with the lowest bit first: whether either strand has a site
/// of each motif. Bases are capitals.
pub fn find_motifs(sequences: &[&[u8]], motifs: &[Motif]) -> Result<Vec<u8>> {
    let usable = |motif: &Motif| !motif.columns.is_empty() && motif.budget < u8::MAX;
    ensure(!motifs.is_empty() && motifs.iter().all(usable), "a motif is empty or has no limit")?;
    let mut by_width: Vec<usize> = (0..motifs.len()).collect();
    by_width.sort_by_key(|&motif| motifs[motif].columns.len());
    let batches: Vec<_> =
        by_width.par_chunks(MOTIFS_AT_ONCE).map(|batch| Batch::new(motifs, batch)).collect();
    let padding = batches.last().map_or(0, |widest| widest.tables.len() * WORD);

    let row_bytes = motifs.len().div_ceil(8);
    let mut found = vec![0; sequences.len() * row_bytes];
    let bases: usize = sequences.iter().map(|sequence| sequence.len()).sum();
    let at_once = (sequences.len() * BASES_AT_ONCE / bases.max(1)).max(1);
    let tasks = sequences.par_chunks(at_once).zip(found.par_chunks_mut(at_once * row_bytes));
    tasks.try_for_each(|(sequences, rows)| {
        let words: Vec<_> = sequences.iter().map(|bases| words_of(bases, padding)).collect();
        for batch in &batches {
            checkpoint()?;
            for (words, row) in words.iter().zip(rows.chunks_mut(row_bytes)) {
                let least = vectorized(
                    #[inline(always)]
                    || batch.least_costs(words, words.len() - padding),
                );
                for (lane, &motif) in batch.motifs.iter().enumerate() {
                    let cost = least[lane].min(least[lane + MOTIFS_AT_ONCE]);
                    row[motif / 8] |= u8::from(cost <= motifs[motif].budget) << (motif % 8);
                }
            }
        }
        Ok(())
    })?;
    Ok(found)
}
