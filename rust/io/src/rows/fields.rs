//! Splits one line into fields, whatever its quotes and spaces.

use memchr::memchr;

/// The separator that stands for any run of white space.
pub const SPACES: u8 = b' ';

/// A line's fields, with their quotes. A quote counts only around a whole field.
pub fn split_fields(line: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    let mut unread = Some(line);
    std::iter::from_fn(move || {
        let (field, rest) = match separator {
            SPACES => first_word(unread?)?,
            _ => first_field(unread?, separator),
        };
        unread = rest;
        Some(field)
    })
}

/// The first field, and what follows its separator if it has one.
fn first_field(text: &[u8], separator: u8) -> (&[u8], Option<&[u8]>) {
    let past_spaces =
        |from: usize| from + text[from..].iter().take_while(|&&it| it == b' ').count();
    let start = past_spaces(0);
    let end = quoted_length(&text[start..])
        .map(|length| past_spaces(start + length))
        .filter(|&end| text.get(end).is_none_or(|&byte| byte == separator))
        .or_else(|| text.iter().position(|&byte| byte == separator))
        .unwrap_or(text.len());
    (&text[..end], text.get(end + 1..))
}

/// The first field between white space, and what follows it.
fn first_word(mut text: &[u8]) -> Option<(&[u8], Option<&[u8]>)> {
    while let Some(length) = white_space(text) {
        text = &text[length..];
    }
    let is_end = |&end: &usize| end == text.len() || white_space(&text[end..]).is_some();
    let end = quoted_length(text).filter(is_end).or_else(|| (1..=text.len()).find(is_end))?;
    Some((&text[..end], Some(&text[end..])))
}

/// The length of the white space character that `text` starts with, such as a no-break space.
fn white_space(text: &[u8]) -> Option<usize> {
    let first = match *text.first()? {
        byte @ ..0x80 => char::from(byte),
        _ => text[..text.len().min(4)].utf8_chunks().next()?.valid().chars().next()?,
    };
    first.is_whitespace().then(|| first.len_utf8())
}

/// The length of the quotation that `text` starts with, in which two quotes stand for one.
pub fn quoted_length(text: &[u8]) -> Option<usize> {
    let mut length = 0;
    while text.get(length) == Some(&b'"') {
        length += memchr(b'"', &text[length + 1..])? + 2;
    }
    (length > 0).then_some(length)
}
