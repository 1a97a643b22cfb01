//! The two indexes of a bigWig: a B+ tree of chromosomes, and an R tree of blocks.

use super::writing::Chromosome;

const CHROMOSOME_MAGIC: u32 = 0x78CA_8C91;
const BLOCK_MAGIC: u32 = 0x2468_ACE0;
const CHILDREN: usize = 256;
const NODE_HEADER_BYTES: usize = 4;

/// A stretch of a chromosome, which is given by its number.
#[derive(Clone, Copy)]
pub struct Place {
    pub chromosome: u32,
    pub start: u32,
    pub end: u32,
}

impl Place {
    pub fn width(self) -> u32 {
        self.end - self.start
    }

    pub fn to_bytes(self) -> [u8; 12] {
        let mut bytes = [0; 12];
        let fields = [self.chromosome, self.start, self.end].map(u32::to_le_bytes);
        bytes.copy_from_slice(fields.as_flattened());
        bytes
    }
}

/// Compressed data, and where it lies in the genome and in the file.
pub struct Block {
    pub place: Place,
    pub offset: u64,
    pub size: u64,
}

pub fn write_chromosome_index(file: &mut Vec<u8>, chromosomes: &[Chromosome<'_>]) {
    let key_bytes = chromosomes.iter().map(|each| each.name.len()).max().unwrap_or(0);
    let children = chromosomes.len().min(CHILDREN);
    let header = [CHROMOSOME_MAGIC, children as u32, key_bytes as u32, 8];
    file.extend(header.map(u32::to_le_bytes).as_flattened());
    file.extend([chromosomes.len() as u64, 0].map(u64::to_le_bytes).as_flattened());
    let key = |first: usize, _last: usize| {
        let mut name = chromosomes[first].name.as_bytes().to_vec();
        name.resize(key_bytes, 0);
        name
    };
    let value = |at: usize| [at as u32, chromosomes[at].length].map(u32::to_le_bytes).concat();
    write_tree(file, chromosomes.len(), key, value);
}

/// Indexes blocks that are in genome order, at least one. Returns where the index begins.
pub fn write_block_index(file: &mut Vec<u8>, blocks: &[Block]) -> u64 {
    let index_at = file.len() as u64;
    let bounds = |first: usize, last: usize| {
        let (first, last) = (blocks[first].place, blocks[last].place);
        [first.chromosome, first.start, last.chromosome, last.end].map(u32::to_le_bytes).concat()
    };
    file.extend([BLOCK_MAGIC, CHILDREN as u32].map(u32::to_le_bytes).as_flattened());
    file.extend((blocks.len() as u64).to_le_bytes());
    file.extend(bounds(0, blocks.len() - 1));
    file.extend(index_at.to_le_bytes()); // The end of the indexed data.
    file.extend([1, 0].map(u32::to_le_bytes).as_flattened()); // One block for each entry.
    let value = |at: usize| [blocks[at].offset, blocks[at].size].map(u64::to_le_bytes).concat();
    write_tree(file, blocks.len(), bounds, value);
    index_at
}

/// Writes a tree over `count` items, level by level from the root.
///
/// `key` stands for the items from a first to a last. A leaf's entry ends in its item's `value`,
/// and any other in the offset of its child.
fn write_tree(
    file: &mut Vec<u8>,
    count: usize,
    key: impl Fn(usize, usize) -> Vec<u8>,
    value: impl Fn(usize) -> Vec<u8>,
) {
    let key_bytes = key(0, 0).len();
    let entry_bytes = |items: usize| key_bytes + if items == 1 { value(0).len() } else { 8 };
    let mut items_per_entry = 1;
    while items_per_entry * CHILDREN < count {
        items_per_entry *= CHILDREN;
    }
    while items_per_entry > 0 {
        let firsts: Vec<usize> = (0..count).step_by(items_per_entry).collect();
        let headers = firsts.len().div_ceil(CHILDREN) * NODE_HEADER_BYTES;
        let mut child_at = file.len() + headers + firsts.len() * entry_bytes(items_per_entry);
        // Only the last node of a level can be short, and no offset depends on its size.
        let child_bytes = NODE_HEADER_BYTES + CHILDREN * entry_bytes(items_per_entry / CHILDREN);
        for node in firsts.chunks(CHILDREN) {
            file.extend([u8::from(items_per_entry == 1), 0]);
            file.extend((node.len() as u16).to_le_bytes());
            for &first in node {
                file.extend(key(first, (first + items_per_entry).min(count) - 1));
                if items_per_entry == 1 {
                    file.extend(value(first));
                } else {
                    file.extend((child_at as u64).to_le_bytes());
                    child_at += child_bytes;
                }
            }
        }
        items_per_entry /= CHILDREN;
    }
}
