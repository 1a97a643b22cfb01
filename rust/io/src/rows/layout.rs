//! Which lines of a text are the rows of its table.

use epiarbor_core::{Error, Result};
use memchr::{memchr, memchr_iter};

use super::arrays::{ArrayData, texts};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const BROWSER_SETTINGS: [&str; 6] = ["position", "hide", "dense", "pack", "squish", "full"];

/// What the head of a file says about the table in it.
pub struct Layout {
    /// A space stands for any run of white space.
    pub separator: u8,
    /// The fields in a row. More may follow if they are empty.
    pub width: usize,
    /// Whether a row may leave out its last fields.
    pub short_rows: bool,
    /// The header's line, which files joined by `cat` repeat.
    pub header: Option<String>,
    /// Whether a row may begin with a name such as `#3`, and so look like a comment.
    pub numbered_rows: bool,
    /// How a cell of numbers says that it has no value, in any letter case.
    pub missing: Vec<String>,
}

impl Layout {
    /// Whether a line is a row of the table.
    #[inline]
    pub fn is_row(&self, line: &[u8]) -> bool {
        (holds_data(line) || self.numbered_rows && is_numbered_row(line, self.separator))
            && self.header.as_ref().is_none_or(|header| header.as_bytes() != line)
    }

    /// The rows, each with the number of its line, from 0.
    pub fn rows<'a>(&self, text: &'a [u8]) -> impl Iterator<Item = (usize, &'a [u8])> {
        numbered_lines(text).filter(|(_, line)| self.is_row(line))
    }

    /// All rows, or if there are more than `count`, the first of each of so many equal stretches.
    pub fn spread<'a>(&self, text: &'a [u8], count: usize) -> Vec<&'a [u8]> {
        let rows = |text| self.rows(text).map(|(_, row)| row);
        if rows(text).nth(count).is_none() {
            return rows(text).collect();
        }
        let stretches = whole_lines(text, text.len() / count.max(1));
        stretches.filter_map(|(_, lines)| rows(lines).next()).take(count).collect()
    }
}

/// Whether a line that looks like a comment has a name such as `#3`, and then another field.
pub fn is_numbered_row(line: &[u8], separator: u8) -> bool {
    let mut fields = line.strip_prefix(b"\"").unwrap_or(line).split(|&it| it == separator);
    matches!(fields.next(), Some([b'#', b'0'..=b'9', ..])) && fields.any(|it| !it.is_empty())
}

/// False for blank rows, which a spreadsheet pads with separators, comments and browser settings.
#[inline]
pub fn holds_data(line: &[u8]) -> bool {
    match line.first() {
        Some(first) if first.is_ascii_alphanumeric() && !b"tb".contains(first) => true,
        _ => !str::from_utf8(line).is_ok_and(is_remark),
    }
}

fn is_remark(line: &str) -> bool {
    let is_blank = line.chars().all(|it| it.is_whitespace() || ",;\"".contains(it));
    let is_comment = ["#", "\"#"].iter().any(|mark| line.trim_start().starts_with(mark));
    let is_track = line.trim_end() == "track"
        || word_after(line.strip_prefix('"').unwrap_or(line), "track")
            .is_some_and(|(word, rest)| !word.is_empty() && rest.starts_with('='));
    let is_browser =
        word_after(line, "browser").is_some_and(|(word, _)| BROWSER_SETTINGS.contains(&word));
    is_blank || is_comment || is_track || is_browser
}

/// If the line's first word is `first`: its second word, and the rest.
fn word_after<'a>(line: &'a str, first: &str) -> Option<(&'a str, &'a str)> {
    let rest = line.strip_prefix(first)?.strip_prefix(char::is_whitespace)?.trim_start();
    let end = rest.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(rest.len());
    Some(rest.split_at(end))
}

/// Each line with its number, from 0. Files joined by `cat` lose their byte-order marks.
pub fn numbered_lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut start = 0;
    let line = move |end: usize| {
        let line = &text[std::mem::replace(&mut start, end + 1)..end];
        line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line)
    };
    memchr_iter(b'\n', text).chain([text.len()]).map(line).enumerate()
}

/// Cuts text at the first line end after each `size` bytes. Each piece comes with its offset.
pub fn whole_lines(text: &[u8], size: usize) -> impl Iterator<Item = (usize, &[u8])> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let offset = text.len() - rest.len();
        let end = rest.get(size..).and_then(|beyond| memchr(b'\n', beyond));
        let piece = rest.split_off(..end.map_or(rest.len(), |end| size + end + 1))?;
        (!piece.is_empty()).then_some((offset, piece))
    })
}

/// The lines that hold data, and their numbers from 0.
pub fn data_lines(text: &[u8]) -> Result<(Vec<u32>, ArrayData)> {
    let (mut numbers, mut lengths, mut bytes) = (Vec::new(), Vec::new(), Vec::new());
    bytes.try_reserve(text.len()).map_err(|_| Error::OutOfMemory(text.len()))?;
    for (number, line) in numbered_lines(text).filter(|(_, line)| holds_data(line)) {
        numbers.push(number as u32);
        lengths.push(line.len() as u32);
        bytes.extend_from_slice(line);
    }
    Ok((numbers, texts(&lengths, bytes)?))
}

/// The number of line ends.
pub fn count_lines(text: &[u8]) -> usize {
    memchr_iter(b'\n', text).count()
}

/// Whether a text is ASCII without NUL or carriage return, and so needs no further check.
pub fn is_plain_ascii(text: &[u8]) -> bool {
    // Without an early exit, the inner loop becomes vector instructions.
    let is_unusual = |byte: u8| byte as i8 <= 0 || byte == b'\r';
    text.chunks(1 << 12).all(|part| !part.iter().fold(false, |any, &it| any | is_unusual(it)))
}
