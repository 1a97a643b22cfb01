//! Saitou and Nei's neighbour joining, exact in double precision.
//!
//! With `w` two less than the number of clusters and `r` the row sums, each step joins the pair
//! with the least `w d(i,j) - r(j) - r(i)`. Each row remembers its least `d(i,j) - r(j) / w`. No
//! later value can be lower by more than the summed largest rise of any `r(j) / w` since, so that
//! bounds the row, and only rows whose bound could win are read again. On near-star distances all
//! `r(j) / w` move together, which keeps the bound tight.
//!
//! No bound separates rows that tie. Most are twins: clusters with the same sum and the same distance
//! to all others, such as copies of a sample. Twins stay twins, so the row of the last is read for all.

use rustc_hash::FxHashMap;

use super::{NO_PARENT, Tree, Triangle};
use crate::interrupt::checkpoint;
use crate::simd::vectorized;
use crate::{Result, ensure};

/// Sums and minima run in this many lanes at every CPU level, so all levels round alike.
const LANES: usize = 8;
/// The row sum of an emptied slot, which keeps it from ever being chosen.
const EMPTY: f64 = f64::NEG_INFINITY;
/// How often a cluster is compared with a possible twin, each time at the cost of a column.
const TWIN_TRIALS: u8 = 4;

/// The tree of the rows. Ties go to the pair whose clusters hold the lowest rows.
///
/// Branch lengths may be negative. Row `i` becomes leaf `i`.
pub fn neighbor_joining(distances: Triangle) -> Result<Tree> {
    join_all(distances, &[], TWIN_TRIALS)
}

/// As [`neighbor_joining`], but the rows of each of `clades` are first joined among themselves.
pub fn constrained_joining(distances: Triangle, clades: &[Vec<usize>]) -> Result<Tree> {
    let mut rows = clades.concat();
    rows.sort_unstable();
    let are_rows = rows.last().is_none_or(|&last| last < distances.size());
    ensure(are_rows && rows.is_sorted_by(|a, b| a < b), "the clades are not separate rows")?;
    join_all(distances, clades, TWIN_TRIALS)
}

fn join_all(distances: Triangle, clades: &[Vec<usize>], twin_trials: u8) -> Result<Tree> {
    ensure(distances.size() >= 3, "a tree needs at least three samples")?;
    vectorized(
        #[inline(always)]
        || {
            let mut joiner = Joiner::new(distances, twin_trials);
            joiner.join_clades(clades.to_vec())?;
            while joiner.live.len() > 3 {
                checkpoint()?;
                let pair = joiner.closest_pair();
                ensure(pair.criterion.is_finite(), "the distances are not all finite")?;
                joiner.join(pair.high, pair.low);
                if joiner.live.len() * 4 < joiner.sums.len() * 3 {
                    joiner.close_gaps();
                }
            }
            joiner.finish()
        },
    )
}

#[derive(Clone, Copy)]
struct Pair {
    criterion: f64,
    first_leaves: (usize, usize),
    high: usize,
    low: usize,
}

#[derive(Clone, Copy)]
struct Cluster {
    node: usize,
    first_leaf: usize,
    /// The slots of its nearest known twins on either side.
    earlier_twin: Option<usize>,
    later_twin: Option<usize>,
    twin_trials: u8,
}

impl Cluster {
    fn new(node: usize, first_leaf: usize) -> Self {
        Self { node, first_leaf, earlier_twin: None, later_twin: None, twin_trials: 0 }
    }
}

struct Joiner {
    distances: Triangle,
    /// The slots that hold a cluster, in order.
    live: Vec<usize>,
    clusters: Vec<Cluster>,
    sums: Vec<f64>,
    /// Each row's least `d(i,j) - r(j) / w`, plus `drift` as it was then.
    bounds: Vec<f64>,
    drift: f64,
    /// Keeps rounding in the bounds from hiding a winner.
    slack: f64,
    most_twin_trials: u8,
    /// The last row with each sum that this step has read.
    row_of_sum: FxHashMap<u64, usize>,
    scratch: [Vec<f64>; 2],
    parents: Vec<i32>,
    lengths: Vec<f64>,
}

impl Joiner {
    #[inline(always)]
    fn new(distances: Triangle, most_twin_trials: u8) -> Self {
        let size = distances.size();
        let mut sums = vec![0.0; size];
        for i in 0..size {
            let row = distances.row(i);
            sums.iter_mut().zip(row).for_each(|(sum, distance)| *sum += distance);
            sums[i] = fold(row, row, 0.0, |distance, _| distance, |a, b| a + b);
        }
        let largest = sums.iter().fold(0.0, |largest, sum| sum.abs().max(largest));
        Self {
            distances,
            live: (0..size).collect(),
            clusters: (0..size).map(|leaf| Cluster::new(leaf, leaf)).collect(),
            sums,
            bounds: vec![f64::MIN; size],
            drift: 0.0,
            slack: largest / size as f64 * 1e-10,
            most_twin_trials,
            row_of_sum: FxHashMap::default(),
            scratch: [vec![0.0; size], vec![0.0; size]],
            parents: vec![NO_PARENT; size],
            lengths: vec![0.0; size],
        }
    }

    #[inline(always)]
    fn weight(&self) -> f64 {
        (self.live.len() - 2) as f64
    }

    /// Joins the best pair that lies within a clade, until each clade is one cluster.
    fn join_clades(&mut self, mut clades: Vec<Vec<usize>>) -> Result<()> {
        loop {
            clades.retain(|slots| slots.len() > 1);
            if clades.is_empty() || self.live.len() == 3 {
                return Ok(());
            }
            checkpoint()?;
            let mut best = Pair { criterion: f64::INFINITY, first_leaves: (0, 0), high: 0, low: 0 };
            for slots in &clades {
                for &high in slots {
                    for &low in slots.iter().filter(|&&low| low < high) {
                        let scaled = self.weight() * self.distances.row(high)[low];
                        self.offer(scaled - self.sums[low] - self.sums[high], high, low, &mut best);
                    }
                }
            }
            ensure(best.criterion.is_finite(), "the distances are not all finite")?;
            self.join(best.high, best.low);
            clades.iter_mut().for_each(|slots| slots.retain(|&slot| slot != best.low));
        }
    }

    #[inline(always)]
    fn closest_pair(&mut self) -> Pair {
        let scale = 1.0 / self.weight();
        let mut floors = std::mem::take(&mut self.scratch[0]);
        for (floor, (bound, sum)) in floors.iter_mut().zip(self.bounds.iter().zip(&self.sums)) {
            *floor = bound - sum * scale;
        }
        let lowest = fold(&floors, &floors, f64::INFINITY, |floor, _| floor, least);
        let mut best = Pair { criterion: f64::INFINITY, first_leaves: (0, 0), high: 0, low: 0 };
        // The most promising row goes first, so that its result rules most others out.
        if let Some(row) = next_at_most(&floors, 0, lowest) {
            floors[row] = f64::INFINITY;
            self.scan(row, &mut best);
        }
        let mut from = 0;
        self.row_of_sum.clear();
        loop {
            let limit = (best.criterion * scale + self.drift + self.slack).min(f64::MAX);
            let Some(row) = next_at_most(&floors, from, limit) else { break };
            if self.clusters[row].later_twin.is_none() {
                self.scan(row, &mut best);
                self.look_for_twin(row);
            }
            from = row + 1;
        }
        self.scratch[0] = floors;
        best
    }

    /// Renews a row's bound, and takes its best pair if that beats `best`.
    #[inline(always)]
    fn scan(&mut self, high: usize, best: &mut Pair) {
        let (weight, row) = (self.weight(), self.distances.row(high));
        let value = |distance: f64, sum: f64| weight * distance - sum;
        let lowest = fold(row, &self.sums, f64::INFINITY, value, least);
        self.bounds[high] = lowest / weight + self.drift;
        let criterion = lowest - self.sums[high];
        if criterion > best.criterion || !criterion.is_finite() {
            return;
        }
        if self.clusters[high].earlier_twin.is_some() {
            return self.scan_twins(high, best);
        }
        if criterion == best.criterion && (0, self.clusters[high].first_leaf) > best.first_leaves {
            return;
        }
        for (part, (row, sums)) in row.chunks(64).zip(self.sums.chunks(64)).enumerate() {
            if fold(row, sums, f64::INFINITY, value, least) > lowest {
                continue;
            }
            for place in (0..row.len()).filter(|&place| value(row[place], sums[place]) == lowest) {
                self.offer(criterion, high, part * 64 + place, best);
            }
        }
    }

    #[inline(always)]
    fn offer(&self, criterion: f64, high: usize, low: usize, best: &mut Pair) {
        let (a, b) = (self.clusters[high].first_leaf, self.clusters[low].first_leaf);
        let first_leaves = (a.min(b), a.max(b));
        if (criterion, first_leaves) < (best.criterion, best.first_leaves) {
            *best = Pair { criterion, first_leaves, high, low };
        }
    }

    /// Offers the best pair of each twin up to `last`. Their rows are beginnings of its row.
    fn scan_twins(&self, last: usize, best: &mut Pair) {
        let earlier = |&slot: &usize| self.clusters[slot].earlier_twin;
        let twins: Vec<_> = std::iter::successors(Some(last), earlier).collect();
        let (weight, row) = (self.weight(), self.distances.row(last));
        let (mut lowest, mut best_low, mut from) = ((f64::INFINITY, 0), 0, 0);
        for &high in twins.iter().rev() {
            for (low, distance) in (from..).zip(&row[from..high]) {
                let entry = (weight * distance - self.sums[low], self.clusters[low].first_leaf);
                if entry < lowest {
                    (lowest, best_low) = (entry, low);
                }
            }
            from = high;
            if lowest.0.is_finite() {
                self.offer(lowest.0 - self.sums[high], high, best_low, best);
            }
        }
    }

    /// Links a row to the last one with the same sum that was read, if they are twins.
    fn look_for_twin(&mut self, high: usize) {
        let Some(low) = self.row_of_sum.insert(self.sums[high].to_bits(), high) else { return };
        let cluster = &mut self.clusters[high];
        if cluster.earlier_twin.is_some() || cluster.twin_trials >= self.most_twin_trials {
            return;
        }
        cluster.twin_trials += 1;
        let between = |a: usize, b: usize| self.distances.row(a.max(b))[a.min(b)];
        let mut others = self.live.iter().filter(|&&slot| slot != low && slot != high);
        if others.all(|&slot| between(slot, low) == between(slot, high)) {
            self.clusters[high].earlier_twin = Some(low);
            self.clusters[low].later_twin = Some(high);
        }
    }

    /// Links a cluster's twins to each other, as it is about to be joined.
    fn leave_twins(&mut self, slot: usize) {
        let earlier = self.clusters[slot].earlier_twin.take();
        let later = self.clusters[slot].later_twin.take();
        if let Some(earlier) = earlier {
            self.clusters[earlier].later_twin = later;
        }
        if let Some(later) = later {
            self.clusters[later].earlier_twin = earlier;
        }
    }

    /// Joins two clusters in the higher slot, whose column is the shorter walk.
    #[inline(always)]
    fn join(&mut self, high: usize, low: usize) {
        let (between, old_weight) = (self.distances.row(high)[low], self.weight());
        let to_low = (between + (self.sums[low] - self.sums[high]) / old_weight) / 2.0;
        let node = self.add_node(&[(low, to_low), (high, between - to_low)]);
        let first_leaf = self.clusters[high].first_leaf.min(self.clusters[low].first_leaf);
        self.leave_twins(low);
        self.leave_twins(high);
        self.clusters[high] = Cluster::new(node, first_leaf);
        (self.sums[low], self.sums[high]) = (EMPTY, EMPTY);

        let after_low = self.live.partition_point(|&slot| slot < low);
        self.live.remove(after_low);
        let after_high = self.live.partition_point(|&slot| slot <= high);
        let joined = |to_low: f64, to_high: f64| (to_low + to_high - between) * 0.5;
        let new = &mut self.scratch[1];
        new[..low].copy_from_slice(self.distances.row(low));
        for &slot in &self.live[after_low..after_high] {
            new[slot] = *self.distances.cell(slot, low);
        }
        for (new, cell) in new.iter_mut().zip(self.distances.row_mut(high)) {
            *cell = joined(*new, *cell);
            *new = *cell;
        }
        for &slot in &self.live[after_high..] {
            new[slot] = joined(*self.distances.cell(slot, low), *self.distances.cell(slot, high));
            *self.distances.cell(slot, high) = new[slot];
        }

        let (old_scale, scale) = (1.0 / old_weight, 1.0 / (old_weight - 1.0));
        let rise = |new: f64, sum: f64| (sum - new - between) * scale - sum * old_scale;
        // An empty slot's rise is NaN, which the comparison passes over.
        self.drift += fold(new, &self.sums, f64::MIN, rise, |a, b| if b > a { b } else { a });
        let if_live = |new: f64, sum: f64| if sum == EMPTY { 0.0 } else { new };
        let new_sum = fold(new, &self.sums, 0.0, if_live, |a, b| a + b);
        self.sums.iter_mut().zip(&*new).for_each(|(sum, new)| *sum -= new + between);
        self.sums[high] = new_sum;
        let shift = self.drift - new_sum * scale;
        for (bound, new) in self.bounds[high..].iter_mut().zip(&new[high..]) {
            *bound = least(*bound, new + shift);
        }
        let value = |new: f64, sum: f64| new - sum * scale;
        self.bounds[high] =
            fold(&new[..high], &self.sums, f64::INFINITY, value, least) + self.drift;
    }

    fn add_node(&mut self, branches: &[(usize, f64)]) -> usize {
        let node = self.parents.len();
        for &(slot, length) in branches {
            self.parents[self.clusters[slot].node] = node as i32;
            self.lengths[self.clusters[slot].node] = length;
        }
        self.parents.push(NO_PARENT);
        self.lengths.push(0.0);
        node
    }

    fn close_gaps(&mut self) {
        self.distances.retain(&self.live);
        self.clusters = self.live.iter().map(|&slot| self.clusters[slot]).collect();
        let moved = |slot: usize| self.live.partition_point(|&other| other < slot);
        for cluster in &mut self.clusters {
            cluster.earlier_twin = cluster.earlier_twin.map(moved);
            cluster.later_twin = cluster.later_twin.map(moved);
        }
        self.sums = self.live.iter().map(|&slot| self.sums[slot]).collect();
        self.bounds = self.live.iter().map(|&slot| self.bounds[slot]).collect();
        self.scratch.iter_mut().for_each(|values| values.truncate(self.live.len()));
        self.live.iter_mut().enumerate().for_each(|(place, slot)| *slot = place);
    }

    fn finish(mut self) -> Result<Tree> {
        let (a, b, c) = (self.live[0], self.live[1], self.live[2]);
        let (ab, ac, bc) =
            (self.distances.row(b)[a], self.distances.row(c)[a], self.distances.row(c)[b]);
        self.add_node(&[
            (a, (ab + ac - bc) / 2.0),
            (b, (ab + bc - ac) / 2.0),
            (c, (ac + bc - ab) / 2.0),
        ]);
        Tree::new(self.parents, self.lengths)
    }
}

#[inline(always)]
fn least(a: f64, b: f64) -> f64 {
    if b < a { b } else { a }
}

/// Combines `term(a[k], b[k])` over all of `a`, in an order that vectorises.
#[inline(always)]
fn fold(
    a: &[f64],
    b: &[f64],
    neutral: f64,
    term: impl Fn(f64, f64) -> f64,
    combine: impl Fn(f64, f64) -> f64,
) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b[..a.len()].as_chunks::<LANES>());
    let mut lanes = [neutral; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            lanes[lane] = combine(lanes[lane], term(a[lane], b[lane]));
        }
    }
    // Passing through memory keeps the compiler from splitting the lanes to suit what follows.
    let total = std::hint::black_box(lanes).into_iter().fold(neutral, &combine);
    a_rest.iter().zip(b_rest).fold(total, |total, (&a, &b)| combine(total, term(a, b)))
}

#[inline(always)]
fn next_at_most(values: &[f64], from: usize, limit: f64) -> Option<usize> {
    const GROUP: usize = 16;
    let groups = values[from..].as_chunks::<GROUP>().0.iter();
    let above = groups.take_while(|group| !group.iter().fold(false, |any, &v| any | (v <= limit)));
    (from + above.count() * GROUP..values.len()).find(|&place| values[place] <= limit)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd;

    #[test]
    fn an_additive_tree_comes_back_at_every_level() {
        // ((0:2, 1:3):3, 2:4, (3:2, 4:1):2)
        let values = vec![5.0, 9.0, 10.0, 9.0, 10.0, 8.0, 8.0, 9.0, 7.0, 3.0];
        simd::at_every_level(|| {
            let tree = neighbor_joining(Triangle::new(values.clone(), 5).unwrap()).unwrap();
            let (parents, lengths) = tree.into_parts();
            assert_eq!(parents, [5, 5, 6, 7, 7, 6, 7, NO_PARENT]);
            assert_eq!(lengths, [2.0, 3.0, 4.0, 2.0, 1.0, 3.0, 2.0, 0.0]);
        });
    }

    #[test]
    fn twins_give_the_tree_that_reading_every_row_gives() {
        use rand::{Rng, SeedableRng};
        let mut random = rand_pcg::Pcg64::seed_from_u64(0);
        for case in 0..400 {
            let (size, kinds) = (random.random_range(4..90), random.random_range(1..8));
            // Tenths are rounded, so that twins' sums differ in their last bits.
            let unit = if case % 2 == 0 { 1.0 } else { 0.1 };
            let table: Vec<f64> =
                (0..kinds * kinds).map(|_| unit * f64::from(random.random_range(0..4))).collect();
            let kind: Vec<usize> = (0..size).map(|_| random.random_range(0..kinds)).collect();
            let pairs = (0..size).flat_map(|i| (0..i).map(move |j| (i, j)));
            let distance = |a: usize, b: usize| table[a.max(b) * kinds + a.min(b)];
            let values: Vec<f64> = pairs.map(|(i, j)| distance(kind[i], kind[j])).collect();
            let tree = |trials| join_all(Triangle::new(values.clone(), size).unwrap(), &[], trials);
            assert_eq!(tree(TWIN_TRIALS).unwrap().into_parts(), tree(0).unwrap().into_parts());
        }
    }

    #[test]
    fn distances_that_are_not_numbers_are_refused() {
        assert!(neighbor_joining(Triangle::new(vec![f64::NAN; 10], 5).unwrap()).is_err());
    }
}
