//! Local supports by resampling estimated log-likelihoods (Kishino, Miyata and Hasegawa 1990).

use rand::Rng;
use rayon::prelude::*;

use super::columns::Columns;
use super::fitting::add_scaled;
use super::interchanges::{Interchange, best_trials, gains, interchanged};
use super::objective::Fit;
use super::patterns::{Patterns, compress};
use crate::interrupt::checkpoint;
use crate::random::stream;
use crate::simd::vectorized;
use crate::tree::Tree;
use crate::{Result, ensure};

/// Where the resolutions of a branch are within this of each other, chance decides.
const TIE: f64 = 0.17;

#[derive(Debug)]
pub struct Supports {
    /// By node, the percentage of resamples that prefer its branch to both interchanges, or NaN.
    pub percentages: Vec<f64>,
    /// The topology that each resample prefers.
    pub replicates: Vec<Tree>,
}

/// `blocks` has each region's block, from 0 and without gaps. `draws` has, by resample and block,
/// how often it was drawn.
pub fn local_supports(
    columns: &Columns,
    fit: &Fit,
    blocks: &[u32],
    draws: &[u32],
    seed: u64,
) -> Result<Supports> {
    let (tree, count) = (&fit.tree, blocks.iter().max().map_or(1, |&last| last as usize + 1));
    let fits = blocks.len() == columns.classes.len() && draws.len().is_multiple_of(count);
    ensure(fits, "the blocks do not fit the regions or the draws")?;
    let mut percentages = vec![f64::NAN; tree.nodes()];
    if draws.is_empty() {
        return Ok(Supports { percentages, replicates: Vec::new() });
    }
    let by_block = gains_by_block(columns, fit, blocks, count)?;
    let width = by_block.len() / count;
    let resample = |(index, draws): (usize, &[u32])| {
        checkpoint()?;
        let mut sums = vec![0.0; width];
        vectorized(
            #[inline(always)]
            || {
                for (block, &times) in draws.iter().enumerate().filter(|(_, times)| **times > 0) {
                    add_scaled(&mut sums, times.into(), &by_block[block * width..][..width]);
                }
            },
        );
        Ok(winners(&best_trials(tree, &sums), &mut stream(seed, 1 + index as u64)))
    };
    let preferred: Vec<_> =
        draws.par_chunks(count).enumerate().map(resample).collect::<Result<_>>()?;

    let mut kept = vec![preferred.len(); tree.nodes()];
    preferred.iter().flatten().for_each(|interchange| kept[interchange.node] -= 1);
    for node in tree.leaves()..tree.nodes() - 1 {
        percentages[node] = 100.0 * kept[node] as f64 / preferred.len() as f64;
    }
    let replicates =
        preferred.iter().map(|each| interchanged(tree, each)).collect::<Result<_>>()?;
    Ok(Supports { percentages, replicates })
}

/// Of each node's two interchanges, the one that beats both the other and the tree as it is.
fn winners(interchanges: &[Interchange], random: &mut impl Rng) -> Vec<Interchange> {
    let winner = |&[first, second]: &[Interchange; 2]| {
        let [none, one, other] =
            [0.0, first.gain, second.gain].map(|gain| gain + random.random_range(-TIE..TIE));
        (one.max(other) > none).then_some(if one > other { first } else { second })
    };
    interchanges.as_chunks().0.iter().filter_map(winner).collect()
}

fn gains_by_block(columns: &Columns, fit: &Fit, blocks: &[u32], count: usize) -> Result<Vec<f64>> {
    let stride = count as u32;
    let groups: Vec<_> = columns.classes.iter().zip(blocks).map(|(c, b)| c * stride + b).collect();
    let tiles = compress(columns.matrix, &groups)?;
    let (classes, bins): (Vec<_>, Vec<_>) =
        tiles.groups.iter().map(|group| (group / stride, group % stride)).unzip();
    let mut found = gains(fit, &Patterns::new(&tiles.bits, &tiles.weights, &classes)?, &bins)?;

    // Each block answers for its share of each class's unobserved regions.
    if let Some(unobserved) = &columns.unobserved {
        let patterns = unobserved.weighted(&fit.expected.unobserved_weights)?;
        let (by_class, width) = (gains(fit, &patterns, &unobserved.groups)?, found.len() / count);
        let mut regions = vec![0.0; columns.sizes.len() * count];
        groups.iter().for_each(|&group| regions[group as usize] += 1.0);
        for (group, regions) in regions.iter().enumerate() {
            let (class, block) = (group / count, group % count);
            let (share, terms) = (regions / columns.sizes[class], &by_class[class * width..]);
            add_scaled(&mut found[block * width..][..width], share, terms);
        }
    }
    Ok(found)
}
