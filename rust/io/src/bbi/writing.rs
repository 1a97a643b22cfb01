//! Writes a bigWig file.

use std::path::Path;

use bigtools::beddata::BedParserStreamingIterator;
use bigtools::{BigWigWrite, Value};
use epiarbor_core::{Result, ensure};

use super::bigwig::Records;
use super::damage::invalid;

/// Writes records that are sorted and do not overlap, under chromosomes in the order of their names.
pub fn write_bigwig(path: &Path, chromosomes: &[(String, u32)], records: &[Records]) -> Result<()> {
    ensure(chromosomes.len() == records.len(), "each chromosome needs its records")?;
    let values = chromosomes.iter().zip(records).flat_map(|((name, _), own)| {
        let spans = own.starts.iter().zip(&own.ends).zip(&own.values);
        spans.map(move |((&start, &end), &value)| (name.as_str(), Value { start, end, value }))
    });
    let lengths = chromosomes.iter().cloned().collect();
    let mut writer = BigWigWrite::create_file(path, lengths).map_err(invalid)?;
    writer.options.inmemory = true;
    writer.options.manual_zoom_sizes = Some(zoom_sizes(records));
    // On one thread nothing else would drain a queue.
    writer.options.channel_size = 0;
    let runtime = tokio::runtime::Builder::new_current_thread().build().map_err(invalid)?;
    let source = BedParserStreamingIterator::wrap_infallible_iter(values, false);
    writer.write(source, runtime).map_err(invalid)
}

/// Levels from 16 times the records' mean width. bigtools would walk the genome in steps of ten
/// bases to choose its own, which takes far longer than the writing.
fn zoom_sizes(records: &[Records]) -> Vec<u32> {
    let spans = records.iter().flat_map(|own| own.starts.iter().zip(&own.ends));
    let bases: u64 = spans.map(|(&start, &end)| u64::from(end.saturating_sub(start))).sum();
    let count: u64 = records.iter().map(|own| own.starts.len() as u64).sum();
    let first = 16 * (bases / count.max(1)).max(1);
    let sizes = (0..8).map(|level| first << (2 * level));
    sizes.take_while(|&size| size <= 1 << 28).map(|size| size as u32).collect()
}
