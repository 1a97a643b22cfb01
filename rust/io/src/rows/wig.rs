//! Rewrites the wiggle format as bedGraph, line for line, so that the reader of rows can take it.
//!
//! The format: <https://genome.ucsc.edu/goldenPath/help/wiggle.html>

use std::fmt::Write;

use epiarbor_core::interrupt::checkpoint;
use epiarbor_core::{Error, Result};

use super::cells::Cell;
use super::layout::{holds_data, numbered_lines};

const DECLARATIONS: &str =
    "`fixedStep chrom=NAME start=N step=N [span=N]` or `variableStep chrom=NAME [span=N]`";

/// What a declaration says of the lines below it.
struct Section<'a> {
    chrom: &'a str,
    span: i64,
    /// Under `fixedStep`: the next line's position, counted from 1, and the step.
    fixed: Option<(i64, i64)>,
}

/// The rows as bedGraph of at most `limit` bytes. All other lines become empty.
pub fn wig_as_bedgraph(wig: &[u8], limit: usize) -> Result<String> {
    let (mut bedgraph, mut section) = (String::new(), None);
    for (number, line) in numbered_lines(wig) {
        checkpoint()?;
        let refusal = |cause| Error::Invalid(format!("line {}: {cause}", number + 1));
        if holds_data(line) {
            let line = str::from_utf8(line).map_err(|cause| refusal(cause.to_string()))?;
            rewrite(line, &mut section, &mut bedgraph).map_err(refusal)?;
        }
        if bedgraph.len() > limit {
            return Err(refusal(format!("the track is past the limit of {} MiB.", limit >> 20)));
        }
        bedgraph.push('\n');
    }
    Ok(bedgraph)
}

fn rewrite<'a>(
    line: &'a str,
    section: &mut Option<Section<'a>>,
    bedgraph: &mut String,
) -> std::result::Result<(), String> {
    let mut words = line.split_whitespace();
    let words: [Option<&str>; 5] = std::array::from_fn(|_| words.next());
    let is = |kind: &str| words[0].is_some_and(|word| word.eq_ignore_ascii_case(kind));
    if is("fixedStep") || is("variableStep") {
        *section = Some(declaration(line, is("fixedStep"))?);
        return Ok(());
    }
    let (chrom, position, span, value) = match (words, section) {
        ([Some(chrom), Some(start), Some(end), Some(value), None], _) => {
            return write!(bedgraph, "{chrom}\t{start}\t{end}\t{value}")
                .map_err(|it| it.to_string());
        }
        ([Some(value), None, ..], Some(Section { chrom, span, fixed: Some((next, step)) })) => {
            (chrom, std::mem::replace(next, next.saturating_add(*step)), span, value)
        }
        ([Some(position), Some(value), None, ..], Some(Section { chrom, span, fixed: None })) => {
            (chrom, positive("position", position)?, span, value)
        }
        _ => return Err("does not fit the fixedStep or variableStep line above it.".to_owned()),
    };
    let (start, end) = (position - 1, (position - 1).saturating_add(*span));
    write!(bedgraph, "{chrom}\t{start}\t{end}\t{value}").map_err(|it| it.to_string())
}

fn declaration(line: &str, is_fixed: bool) -> std::result::Result<Section<'_>, String> {
    let unexpected = || format!("expected {DECLARATIONS}, but found '{line:.80}'.");
    let (mut chrom, mut start, mut step, mut span) = (None, None, 1, 1);
    for word in line.split_whitespace().skip(1) {
        let (key, value) = word.split_once('=').ok_or_else(unexpected)?;
        let value = value.trim_matches('"');
        match key.to_ascii_lowercase().as_str() {
            "chrom" => chrom = Some(value).filter(|name| holds_data(name.as_bytes())),
            "start" => start = Some(positive("start", value)?),
            "step" => step = positive("step", value)?,
            "span" => span = positive("span", value)?,
            _ => return Err(unexpected()),
        }
    }
    let fixed = if is_fixed { Some((start.ok_or_else(unexpected)?, step)) } else { None };
    Ok(Section { chrom: chrom.ok_or_else(unexpected)?, span, fixed })
}

/// R writes round numbers as 1e+05, and pandas as 100.0.
fn positive(name: &str, word: &str) -> std::result::Result<i64, String> {
    match Cell::whole(word.as_bytes()).number(true, &[]) {
        Ok(number) if number >= 1.0 && number.fract() == 0.0 => Ok(number as i64),
        _ => Err(format!("{name} ('{word:.40}') must be a whole number from 1.")),
    }
}
