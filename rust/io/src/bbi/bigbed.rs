//! A bigBed file as the BED text that it was made from.

use std::fmt::Write;
use std::io::Cursor;

use bigtools::{BBIFileInfo, BigBedRead};
use epiarbor_core::interrupt::checkpoint;
use epiarbor_core::{Result, ensure};
use rayon::prelude::*;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::damage::{Checked, guarded, invalid, narrowed};

/// The rows of a file in memory, with their fields as stored. `limit` bounds the text's bytes.
pub fn bigbed_text(stored: &[u8], limit: usize) -> Result<String> {
    let open = || BigBedRead::open(Checked::new(Cursor::new(stored))?).map_err(invalid);
    let info = guarded(open)?.info().clone();
    let written = AtomicUsize::new(0);
    let within_limit = |bytes| written.fetch_add(bytes, Ordering::Relaxed) + bytes <= limit;
    (0..info.chrom_info.len())
        .into_par_iter()
        .map(|chromosome| guarded(|| rows(stored, narrowed(&info, chromosome), within_limit)))
        .collect()
}

fn rows(stored: &[u8], info: BBIFileInfo, within_limit: impl Fn(usize) -> bool) -> Result<String> {
    let name = info.chrom_info[0].name.clone();
    let mut reader = BigBedRead::with_info(info, Checked::new(Cursor::new(stored))?);
    let mut text = String::new();
    for entry in reader.get_interval(&name, 0, u32::MAX).map_err(invalid)? {
        checkpoint()?;
        let (entry, before) = (entry.map_err(invalid)?, text.len());
        let separator = if entry.rest.is_empty() { "" } else { "\t" };
        writeln!(text, "{name}\t{}\t{}{separator}{}", entry.start, entry.end, entry.rest)
            .map_err(invalid)?;
        ensure(within_limit(text.len() - before), "its text would pass the limit of size")?;
    }
    Ok(text)
}
