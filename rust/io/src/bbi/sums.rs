//! Sums a signal over regions, as its intervals stream past.

/// For each region or bin: the sum of value times bases, and the bases that have a value.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sums {
    pub totals: Vec<f64>,
    pub bases: Vec<f64>,
}

impl Sums {
    pub fn zeros(count: usize) -> Self {
        Self { totals: vec![0.0; count], bases: vec![0.0; count] }
    }

    #[inline]
    pub fn add(&mut self, index: usize, value: f64, bases: f64) {
        self.totals[index] += value * bases;
        self.bases[index] += bases;
    }

    pub fn append(&mut self, other: &Self) {
        self.totals.extend(&other.totals);
        self.bases.extend(&other.bases);
    }
}

/// Regions sorted by start, which may overlap, and their sums so far.
pub struct RegionSums<'a> {
    starts: &'a [i64],
    ends: &'a [i64],
    /// How many regions have been opened.
    opened: usize,
    open: Vec<usize>,
    pub sums: Sums,
}

impl<'a> RegionSums<'a> {
    pub fn new(starts: &'a [i64], ends: &'a [i64]) -> Self {
        let count = starts.len().min(ends.len());
        let (starts, ends) = (&starts[..count], &ends[..count]);
        Self { starts, ends, opened: 0, open: Vec::new(), sums: Sums::zeros(count) }
    }

    /// Adds an interval. None may start before an earlier one.
    pub fn add(&mut self, start: i64, end: i64, value: f64) {
        while self.starts.get(self.opened).is_some_and(|&next| next < end) {
            self.open.push(self.opened);
            self.opened += 1;
        }
        self.open.retain(|&region| {
            let shared = end.min(self.ends[region]) - start.max(self.starts[region]);
            if shared > 0 {
                self.sums.add(region, value, shared as f64);
            }
            self.ends[region] > start
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_regions_each_get_their_share() {
        let mut regions = RegionSums::new(&[0, 2, 30], &[20, 4, 40]);
        regions.add(0, 3, 1.0);
        regions.add(10, 30, 2.0);
        let expected = Sums { totals: vec![23.0, 1.0, 0.0], bases: vec![13.0, 1.0, 0.0] };
        assert_eq!(regions.sums, expected);
    }
}
