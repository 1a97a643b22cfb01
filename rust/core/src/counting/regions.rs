//! Finds the regions that overlap a span, in constant time and for spans in any order.

use crate::{Result, ensure};

/// The bases `start..end` of a numbered chromosome.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub chromosome: usize,
    pub start: u64,
    pub end: u64,
}

impl Span {
    /// A single base.
    #[inline(always)]
    pub fn at(chromosome: usize, position: u64) -> Self {
        Self { chromosome, start: position, end: position + 1 }
    }
}

/// Bins get wider until they, and their members, are at most this many for each region.
const ROOM_PER_REGION: u64 = 8;

#[derive(Clone, Copy, Default)]
struct Member {
    start: u64,
    end: u64,
    region: usize,
}

/// One chromosome in bins of `1 << shift` bases from `origin`, each with the regions in it.
#[derive(Default)]
struct Bins {
    origin: u64,
    shift: u32,
    /// Where each bin starts in `members`, and where the last ends.
    bounds: Vec<usize>,
    members: Vec<Member>,
}

impl Bins {
    fn new(regions: &[Member]) -> Self {
        let Some(origin) = regions.iter().map(|each| each.start).min() else {
            return Self::default();
        };
        let last = regions.iter().map(|each| each.end - 1 - origin).max().unwrap_or(0);
        let room = ROOM_PER_REGION * regions.len() as u64;
        let bins_of = |each: &Member, shift: u32| {
            ((each.start - origin) >> shift) as usize
                ..((each.end - 1 - origin) >> shift) as usize + 1
        };
        let fits = |&shift: &u32| {
            last >> shift < room
                && regions.iter().map(|each| bins_of(each, shift).len() as u64).sum::<u64>() <= room
        };
        let shift = (0..u64::BITS).find(fits).unwrap_or(u64::BITS - 1);

        // A counting sort, which fills each bin from its end.
        let mut bounds = vec![0; (last >> shift) as usize + 2];
        regions.iter().flat_map(|each| bins_of(each, shift)).for_each(|bin| bounds[bin] += 1);
        for bin in 1..bounds.len() {
            bounds[bin] += bounds[bin - 1];
        }
        let mut members = vec![Member::default(); bounds[bounds.len() - 1]];
        for each in regions {
            for bin in bins_of(each, shift) {
                bounds[bin] -= 1;
                members[bounds[bin]] = *each;
            }
        }
        Self { origin, shift, bounds, members }
    }

    #[inline(always)]
    fn bin_of(&self, position: u64) -> usize {
        (position.saturating_sub(self.origin) >> self.shift) as usize
    }
}

/// Regions, which may overlap, numbered in the order in which they were given.
pub struct Regions {
    chromosomes: Vec<Bins>,
}

impl Regions {
    pub fn new(regions: &[Span]) -> Result<Self> {
        ensure(regions.iter().all(|each| each.start < each.end), "a region has no bases")?;
        let count = regions.iter().map(|each| each.chromosome + 1).max().unwrap_or(0);
        let mut members = vec![Vec::new(); count];
        for (region, &Span { chromosome, start, end }) in regions.iter().enumerate() {
            members[chromosome].push(Member { start, end, region });
        }
        Ok(Self { chromosomes: members.iter().map(|each| Bins::new(each)).collect() })
    }

    /// Visits each region that shares a base with `span`, once.
    #[inline(always)]
    pub fn overlapping(&self, span: Span, mut visit: impl FnMut(usize)) {
        let Some(bins) = self.chromosomes.get(span.chromosome) else { return };
        let past = (bins.bin_of(span.end - 1) + 1).min(bins.bounds.len().saturating_sub(1));
        for bin in bins.bin_of(span.start)..past {
            for each in &bins.members[bins.bounds[bin]..bins.bounds[bin + 1]] {
                let first_shared = each.start.max(span.start);
                if first_shared < each.end.min(span.end) && bins.bin_of(first_shared) == bin {
                    visit(each.region);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_span_finds_what_a_scan_finds() {
        let span = |start, end| Span { chromosome: 1, start, end };
        let all = [span(15, 17), span(10, 90), span(20, 22), span(22, 40), span(70, 71)];
        let regions = Regions::new(&all).unwrap();
        for (start, end) in (0..100).flat_map(|start| (start + 1..101).map(move |end| (start, end)))
        {
            let mut found = Vec::new();
            regions.overlapping(span(start, end), |region| found.push(region));
            found.sort_unstable();
            let overlaps = |&region: &usize| all[region].start < end && start < all[region].end;
            assert_eq!(found, (0..all.len()).filter(overlaps).collect::<Vec<_>>());
        }
        regions.overlapping(Span::at(0, 15), |_| panic!("chromosome 0 has no regions"));
    }
}
