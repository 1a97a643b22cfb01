//! Adds a part of a compressed sparse matrix to the sums of groups of cells.

use rayon::prelude::*;

use crate::{Error, Result, ensure};

/// Some rows of a CSR matrix, or some columns of a CSC matrix.
pub struct Compressed<'a> {
    /// Where each line starts in `indices` and `values`, and where the last ends.
    pub bounds: &'a [i64],
    pub indices: &'a [i32],
    pub values: &'a [f32],
}

impl Compressed<'_> {
    fn line(&self, line: usize) -> Result<impl Iterator<Item = (usize, f32)>> {
        let range = self.bounds[line] as usize..self.bounds[line + 1] as usize;
        let indices = self.indices.get(range.clone()).ok_or_else(outside)?;
        let values = self.values.get(range).ok_or_else(outside)?;
        Ok(indices.iter().zip(values).map(|(&index, &value)| (index as usize, value)))
    }
}

fn outside() -> Error {
    Error::Invalid("an index points outside the matrix.".to_owned())
}

/// Adds lines that are cells to `sums`, which is groups by `features`. Group -1 is left out.
pub fn add_cells(
    part: &Compressed,
    groups: &[i32],
    features: usize,
    sums: &mut [f32],
) -> Result<()> {
    ensure(part.bounds.len() == groups.len() + 1, "each cell needs a group")?;
    ensure(features > 0, "there are no regions.")?;
    let mut members = vec![Vec::new(); sums.len() / features];
    for (cell, &group) in groups.iter().enumerate().filter(|(_, group)| **group >= 0) {
        members.get_mut(group as usize).ok_or_else(outside)?.push(cell);
    }
    // Group by group, so that a group's sums stay in one thread's cache.
    sums.par_chunks_exact_mut(features).zip(members).with_max_len(1).try_for_each(|(row, cells)| {
        for cell in cells {
            for (feature, value) in part.line(cell)? {
                *row.get_mut(feature).ok_or_else(outside)? += value;
            }
        }
        Ok(())
    })
}

/// Adds lines that are features to `sums`, which is those features by `count` groups.
pub fn add_features(
    part: &Compressed,
    groups: &[i32],
    count: usize,
    sums: &mut [f32],
) -> Result<()> {
    ensure(count > 0 && part.bounds.len() == sums.len() / count + 1, "each feature needs sums")?;
    sums.par_chunks_exact_mut(count).enumerate().try_for_each(|(feature, row)| {
        for (cell, value) in part.line(feature)? {
            let group = *groups.get(cell).ok_or_else(outside)?;
            if let Some(sum) = row.get_mut(group as usize) {
                *sum += value;
            }
        }
        Ok(())
    })
}

/// Adds entries of a cell, a feature and a value to `sums`, which is groups by `features`.
/// Cells and features count from 1, as in Matrix Market.
pub fn add_entries(
    entries: impl Iterator<Item = ((i64, i64), f64)>,
    groups: &[i32],
    features: usize,
    sums: &mut [f32],
) -> Result<()> {
    for ((cell, feature), value) in entries {
        let group = *groups.get((cell as usize).wrapping_sub(1)).ok_or_else(outside)?;
        let feature = (feature as usize).wrapping_sub(1);
        if feature >= features {
            return Err(outside());
        }
        if group >= 0 {
            *sums.get_mut(group as usize * features + feature).ok_or_else(outside)? += value as f32;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PART: Compressed =
        Compressed { bounds: &[0, 2, 2, 3], indices: &[0, 2, 2], values: &[1.0, 2.0, 4.0] };

    #[test]
    fn cells_of_one_group_add_up() {
        let mut sums = [0.0; 3];
        add_cells(&PART, &[0, -1, 0], 3, &mut sums).unwrap();
        assert_eq!(sums, [1.0, 0.0, 6.0]);
    }

    #[test]
    fn an_index_past_the_features_is_refused() {
        assert!(add_cells(&PART, &[0, 0, 0], 2, &mut [0.0; 4]).is_err());
        assert!(add_features(&PART, &[0, 0], 1, &mut [0.0; 3]).is_err());
    }
}
