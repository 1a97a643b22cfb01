//! Splits one line into fields, whatever its quotes and spaces.

use memchr::memchr;

/// The separator that stands for any run of white space.
pub const SPACES: u8 = b' ';

/// A line's fields, with their quotes. A quote counts only around a whole field.
pub fn split_fields(line: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    let separates = move |byte: &u8| match separator {
        SPACES => byte.is_ascii_whitespace(),
        _ => *byte == separator,
    };
    let mut unread = Some(line);
    std::iter::from_fn(move || {
        let mut rest = unread?;
        if separator == SPACES {
            rest = Some(rest.trim_ascii_start()).filter(|rest| !rest.is_empty())?;
        }
        let padding = |from: usize| match separator {
            SPACES => from,
            _ => from + rest[from..].iter().take_while(|&&byte| byte == b' ').count(),
        };
        let start = padding(0);
        let end = quoted_length(&rest[start..])
            .map(|length| padding(start + length))
            .filter(|&end| rest.get(end).is_none_or(separates))
            .or_else(|| rest.iter().position(separates))
            .unwrap_or(rest.len());
        unread = rest.get(end + 1..);
        Some(&rest[..end])
    })
}

/// The length of the quotation that `text` starts with, in which two quotes stand for one.
pub fn quoted_length(text: &[u8]) -> Option<usize> {
    let mut length = 0;
    while text.get(length) == Some(&b'"') {
        length += memchr(b'"', &text[length + 1..])? + 2;
    }
    (length > 0).then_some(length)
}
