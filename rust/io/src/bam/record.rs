//! The fields of one alignment, read in place (SAM specification, section 4.2).

use epiarbor_core::counting::Span;

pub const UNMAPPED: u16 = 0x4;
pub const SECONDARY: u16 = 0x100;
pub const FAILED: u16 = 0x200;
pub const DUPLICATE: u16 = 0x400;
pub const SUPPLEMENTARY: u16 = 0x800;
const PAIRED: u16 = 0x1;
const MATE_UNMAPPED: u16 = 0x8;
const FIRST: u16 = 0x40;
const LAST: u16 = 0x80;

/// The fields before the read's name, `block_size` among them.
const FIXED: usize = 36;
/// Mates that lie further apart are not the ends of one fragment.
const LONGEST_FRAGMENT: u64 = 2000;

/// The length in bytes of the record with which `bytes` starts, if it holds that field.
#[inline(always)]
pub fn length_of(bytes: &[u8]) -> Option<usize> {
    bytes.first_chunk().map(|size| 4 + u32::from_le_bytes(*size) as usize)
}

pub struct Record<'a> {
    fixed: &'a [u8; FIXED],
    cigar: &'a [[u8; 4]],
    tags: &'a [u8],
}

impl<'a> Record<'a> {
    /// None if the fields do not fit into the record's bytes.
    #[inline(always)]
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        let (fixed, rest) = bytes.split_first_chunk::<FIXED>()?;
        let operations = usize::from(u16::from_le_bytes([fixed[16], fixed[17]]));
        let bases = usize::try_from(integer(fixed, 20)).ok()?;
        let (cigar, rest) = rest.get(usize::from(fixed[12])..)?.split_at_checked(4 * operations)?;
        Some(Self {
            fixed,
            cigar: cigar.as_chunks().0,
            tags: rest.get(bases.div_ceil(2) + bases..)?,
        })
    }

    #[inline(always)]
    pub fn flags(&self) -> u16 {
        u16::from_le_bytes([self.fixed[18], self.fixed[19]])
    }

    #[inline(always)]
    pub fn mapping_quality(&self) -> u8 {
        self.fixed[13]
    }

    /// The reference and the position from 0, unless the record has none.
    #[inline(always)]
    pub fn start(&self) -> Option<(usize, u64)> {
        self.place_at(4)
    }

    #[inline(always)]
    fn mate_start(&self) -> Option<(usize, u64)> {
        if self.flags() & (PAIRED | MATE_UNMAPPED) == PAIRED { self.place_at(24) } else { None }
    }

    #[inline(always)]
    fn place_at(&self, offset: usize) -> Option<(usize, u64)> {
        let (reference, position) = (integer(self.fixed, offset), integer(self.fixed, offset + 4));
        Some((reference.try_into().ok()?, position.try_into().ok()?))
    }

    /// Whether the pair's first read is mapped, and so stands for this one too.
    #[inline(always)]
    pub fn is_second_mate(&self) -> bool {
        self.flags() & (FIRST | LAST) == LAST && self.mate_start().is_some()
    }

    /// Fills `parts` with what the read and its mate cover, and returns their centre.
    /// `chromosomes` has each reference's number. None if the record names another reference.
    #[inline(always)]
    pub fn locate(&self, chromosomes: &[usize], parts: &mut Vec<Span>) -> Option<Span> {
        let (reference, start) = self.start()?;
        let chromosome = *chromosomes.get(reference)?;
        parts.clear();
        let (mut from, mut end) = (start, start);
        for &operation in self.cigar {
            let operation = u32::from_le_bytes(operation);
            let length = u64::from(operation >> 4);
            match operation & 0xf {
                // M, D, = and X.
                0 | 2 | 7 | 8 => end += length,
                // N skips bases, except where it stands in for a CIGAR too long for its field.
                3 if end > from => {
                    parts.push(Span { chromosome, start: from, end });
                    end += length;
                    from = end;
                }
                3 => end += length,
                _ => {}
            }
        }
        end = end.max(from + 1);
        parts.push(Span { chromosome, start: from, end });

        let mut whole = (start, end);
        if let Some((mate_reference, mate_start)) = self.mate_start() {
            // TLEN gives the end of a mate to the right. Any other is taken to be as long as this.
            let template_end = start.saturating_add_signed(integer(self.fixed, 32).into());
            let is_beside = mate_reference == reference;
            let is_stated = is_beside && template_end > mate_start.max(start);
            let mate_end = if is_stated { template_end } else { mate_start + (end - from) };
            let chromosome = *chromosomes.get(mate_reference)?;
            parts.push(Span { chromosome, start: mate_start, end: mate_end });
            let fragment = if mate_start < start { (mate_start, end) } else { (start, mate_end) };
            if is_beside && fragment.1 - fragment.0 <= LONGEST_FRAGMENT {
                whole = fragment;
            }
        }
        Some(Span::at(chromosome, whole.0.midpoint(whole.1)))
    }

    /// The text of the `CB` tag.
    pub fn barcode(&self) -> Option<&'a [u8]> {
        let mut rest = self.tags;
        loop {
            let (tag, value) = rest.split_first_chunk::<3>()?;
            let length = match tag[2] {
                b'Z' | b'H' => value.iter().position(|&byte| byte == 0)? + 1,
                b'B' => {
                    let (&kind, count) = value.split_first()?;
                    5 + width_of(kind)? * u32::from_le_bytes(*count.first_chunk()?) as usize
                }
                kind => width_of(kind)?,
            };
            if tag == b"CBZ" {
                return Some(&value[..length - 1]);
            }
            rest = value.get(length..)?;
        }
    }
}

#[inline(always)]
fn integer(fixed: &[u8; FIXED], offset: usize) -> i32 {
    i32::from_le_bytes([fixed[offset], fixed[offset + 1], fixed[offset + 2], fixed[offset + 3]])
}

fn width_of(kind: u8) -> Option<usize> {
    match kind {
        b'A' | b'c' | b'C' => Some(1),
        b's' | b'S' => Some(2),
        b'i' | b'I' | b'f' => Some(4),
        _ => None,
    }
}
