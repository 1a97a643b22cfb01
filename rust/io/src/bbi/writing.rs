//! Encodes a binned track as a bigWig file (Kent et al. 2010, supplement).
//!
//! bigtools writes only sections that spell out each record's coordinates, which take several
//! times the space and time of fixed steps, and its zoom levels fill gaps with signal.

use epiarbor_core::{Result, ensure};
use libdeflater::{CompressionLvl, Compressor};

use super::damage::invalid;
use super::index::{Block, Place, write_block_index, write_chromosome_index};
use super::zoom::{Level, Summary, zoom_levels};

const MAGIC: u32 = 0x888F_FC26;
const VERSION: u16 = 4;
const FIXED_STEP: u8 = 3;
const HEADER_BYTES: usize = 64;
const ZOOM_HEADER_BYTES: usize = 24;
const TOTAL_SUMMARY_BYTES: usize = 40;
const VALUES_PER_SECTION: usize = 4096;
const SUMMARIES_PER_BLOCK: usize = 512;

/// The bins of one chromosome, in order. A bin without a finite value is left out.
pub struct Chromosome<'a> {
    pub name: &'a str,
    pub length: u32,
    pub starts: &'a [u32],
    pub ends: &'a [u32],
    pub values: &'a [f32],
}

/// The bytes of the file. The chromosomes come in the order of their names.
pub fn encode_bigwig(chromosomes: &[Chromosome<'_>]) -> Result<Vec<u8>> {
    ensure(chromosomes.is_sorted_by(|a, b| a.name < b.name), "the names must be in order")?;
    let mut bins = Vec::new();
    for (number, chromosome) in (0..).zip(chromosomes) {
        let spans = chromosome.starts.iter().zip(chromosome.ends);
        for ((&start, &end), &value) in spans.zip(chromosome.values) {
            ensure(start < end && end <= chromosome.length, "a bin must lie on its chromosome")?;
            if value.is_finite() {
                bins.push(Bin { place: Place { chromosome: number, start, end }, value });
            }
        }
    }
    let summaries = || bins.iter().map(|bin| Summary::of(bin.place, bin.value));
    let total = summaries().reduce(Summary::joined).ok_or_else(|| invalid("it has no value"))?;
    let levels = zoom_levels(summaries(), total.bases / bins.len() as u64);

    let total_at = HEADER_BYTES + levels.len() * ZOOM_HEADER_BYTES;
    let mut file = Encoder::with_room_for(total_at + TOTAL_SUMMARY_BYTES);
    let chromosomes_at = file.bytes.len() as u64;
    write_chromosome_index(&mut file.bytes, chromosomes);
    let (data_at, index_at) = file.write_bins(&bins)?;
    let mut zoom_headers = Vec::new();
    for level in &levels {
        zoom_headers.extend(file.write_level(level)?);
    }
    file.bytes.extend(MAGIC.to_le_bytes());

    let mut head = MAGIC.to_le_bytes().to_vec();
    head.extend([VERSION, levels.len() as u16].map(u16::to_le_bytes).as_flattened());
    head.extend([chromosomes_at, data_at, index_at].map(u64::to_le_bytes).as_flattened());
    head.extend([0; 12]); // The fields that only bigBed uses.
    head.extend((total_at as u64).to_le_bytes());
    head.extend((file.largest_block as u32).to_le_bytes());
    head.extend([0; 8]); // No extended header.
    head.extend(zoom_headers);
    head.extend(total.bases.to_le_bytes());
    head.extend(total.statistics().map(f64::to_le_bytes).as_flattened());
    file.bytes[..head.len()].copy_from_slice(&head);
    Ok(file.bytes)
}

struct Bin {
    place: Place,
    value: f32,
}

impl Bin {
    fn is_one_step_before(&self, next: &Self) -> bool {
        let (own, next) = (self.place, next.place);
        own.chromosome == next.chromosome && own.end == next.start && own.width() == next.width()
    }
}

struct Encoder {
    bytes: Vec<u8>,
    compressor: Compressor,
    /// Before compression. Readers size their buffers by it.
    largest_block: usize,
}

impl Encoder {
    fn with_room_for(head: usize) -> Self {
        let compressor = Compressor::new(CompressionLvl::fastest());
        Self { bytes: vec![0; head], compressor, largest_block: 0 }
    }

    /// Returns where the sections and their index begin.
    fn write_bins(&mut self, bins: &[Bin]) -> Result<(u64, u64)> {
        let runs = bins.chunk_by(Bin::is_one_step_before);
        let sections: Vec<&[Bin]> = runs.flat_map(|run| run.chunks(VALUES_PER_SECTION)).collect();
        let data_at = self.bytes.len() as u64;
        self.bytes.extend((sections.len() as u64).to_le_bytes());
        let mut blocks = Vec::new();
        for section in sections {
            let first = section[0].place;
            let place = Place { end: section[section.len() - 1].place.end, ..first };
            let mut raw = place.to_bytes().to_vec();
            raw.extend([first.width(); 2].map(u32::to_le_bytes).as_flattened()); // Step and span.
            raw.extend([FIXED_STEP, 0]);
            raw.extend((section.len() as u16).to_le_bytes());
            raw.extend(section.iter().flat_map(|bin| bin.value.to_le_bytes()));
            blocks.push(self.write_block(place, &raw)?);
        }
        Ok((data_at, write_block_index(&mut self.bytes, &blocks)))
    }

    /// Returns the level's header.
    fn write_level(&mut self, level: &Level) -> Result<Vec<u8>> {
        let data_at = self.bytes.len() as u64;
        self.bytes.extend((level.summaries.len() as u32).to_le_bytes());
        let mut blocks = Vec::new();
        let chromosomes = level.summaries.chunk_by(|a, b| a.place.chromosome == b.place.chromosome);
        for summaries in chromosomes.flat_map(|own| own.chunks(SUMMARIES_PER_BLOCK)) {
            let place =
                Place { end: summaries[summaries.len() - 1].place.end, ..summaries[0].place };
            let raw: Vec<u8> = summaries.iter().copied().flat_map(Summary::to_bytes).collect();
            blocks.push(self.write_block(place, &raw)?);
        }
        let index_at = write_block_index(&mut self.bytes, &blocks);
        Ok([u64::from(level.width), data_at, index_at].map(u64::to_le_bytes).concat())
    }

    fn write_block(&mut self, place: Place, raw: &[u8]) -> Result<Block> {
        let at = self.bytes.len();
        self.bytes.resize(at + self.compressor.zlib_compress_bound(raw.len()), 0);
        let size = self.compressor.zlib_compress(raw, &mut self.bytes[at..]).map_err(invalid)?;
        self.bytes.truncate(at + size);
        self.largest_block = self.largest_block.max(raw.len());
        Ok(Block { place, offset: at as u64, size: size as u64 })
    }
}
