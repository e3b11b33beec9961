//! Numbers as people write them, and tables of them.

use crate::{Control, Result};
use ndarray::parallel::prelude::*;
use ndarray::{ArrayViewMut1, ArrayViewMut2, Axis};
use std::borrow::Cow;
use std::ops::Range;

const ROWS_PER_TASK: usize = 256;

fn plain_character(character: char) -> char {
    match character {
        '\u{2212}' | '\u{2013}' => '-',
        'd' | 'D' => 'e',
        ',' => '.',
        other => other,
    }
}

/// With Unicode minus signs, Fortran exponents and decimal commas spelled as usual.
pub fn plain(text: &str) -> String {
    text.chars().map(plain_character).collect()
}

/// The number in a cell, and whether it ends in %. It is infinite if it overflows.
pub fn number(cell: &str, buffer: &mut String) -> Option<(f64, bool)> {
    if let Some(value) = fast_float2::parse(cell)
        .ok()
        .filter(|v: &f64| v.is_finite())
    {
        return Some((value, false));
    }
    let cell = cell.trim();
    let bare = cell.strip_suffix('%').map(str::trim_end);
    buffer.clear();
    buffer.extend(bare.unwrap_or(cell).chars().map(plain_character));
    // The parser would also take the words "inf" and "nan".
    let has_digits = buffer.bytes().any(|byte| byte.is_ascii_digit());
    let value = fast_float2::parse(&buffer).ok().filter(|_| has_digits)?;
    Some((value, bare.is_some()))
}

/// NaN for the usual ways to leave a cell open, and infinity for its names.
pub fn word(cell: &str) -> Option<f64> {
    let cell = cell
        .trim()
        .to_lowercase()
        .replace(['\u{2212}', '\u{2013}'], "-");
    let sign = if cell.starts_with('-') { -1.0 } else { 1.0 };
    match cell.trim_start_matches(['+', '-', '.']) {
        "" | "nan" | "na" | "n/a" | "#n/a" | "<na>" | "nat" | "null" | "none" => Some(f64::NAN),
        "inf" | "infinity" | "\u{221e}" => Some(sign * f64::INFINITY),
        _ => None,
    }
}

pub fn is_blank(line: &str) -> bool {
    line.chars()
        .all(|c| c.is_whitespace() || matches!(c, ',' | ';' | '"'))
}

/// A spreadsheet may have quoted it, or have put an error such as #N/A into the first cell.
pub fn is_comment(line: &str) -> bool {
    let start = line.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
    let errors = ["N/A", "DIV/0!", "VALUE!", "REF!", "NAME?", "NUM!", "NULL!"];
    start
        .strip_prefix('#')
        .is_some_and(|rest| !errors.iter().any(|e| rest.starts_with(e)))
}

/// A line that is neither blank nor a comment.
pub struct Row {
    /// Counting from 1.
    pub line: usize,
    /// Its bytes in the text, without a comment at its end.
    pub span: Range<usize>,
}

fn without_comment(line: &str) -> &str {
    let spaced = |at: &usize| {
        line[..*at].ends_with(char::is_whitespace)
            && line[at + 1..].starts_with(char::is_whitespace)
    };
    match memchr::memchr_iter(b'#', line.as_bytes()).find(spaced) {
        Some(at) if !line.contains('"') => line[..at].trim_end(),
        _ => line,
    }
}

pub fn rows(text: &str) -> impl Iterator<Item = Row> {
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
    let (mut next, comments) = (0, memchr::memchr(b'#', text.as_bytes()).is_some());
    ends.zip(1..).filter_map(move |(end, number)| {
        let start = std::mem::replace(&mut next, end + 1);
        let line = &text[start..end];
        let skipped = is_blank(line) || (comments && is_comment(line));
        (!skipped).then(|| Row {
            line: number,
            span: start
                ..start
                    + if comments {
                        without_comment(line)
                    } else {
                        line
                    }
                    .len(),
        })
    })
}

/// The text inside quotes, in which a doubled quote is one, and what follows them.
fn unquote(mut rest: &str) -> (Cow<'_, str>, &str) {
    let mut text = Cow::Borrowed("");
    loop {
        let (inside, after) = rest.split_once('"').unwrap_or((rest, ""));
        text += inside;
        match after.strip_prefix('"') {
            Some(more) => (text, rest) = (text + "\"", more),
            None => return (text, after),
        }
    }
}

/// Adds the cells of a line. With no `separator`, spaces separate.
pub fn split<'a>(line: &'a str, separator: Option<u8>, cells: &mut Vec<Cow<'a, str>>) {
    let separator = separator.filter(u8::is_ascii);
    if memchr::memchr(b'"', line.as_bytes()).is_none() {
        let Some(separator) = separator else {
            return cells.extend(line.split_whitespace().map(Cow::from));
        };
        let mut start = 0;
        for end in memchr::memchr_iter(separator, line.as_bytes()).chain([line.len()]) {
            cells.push(line[start..end].into());
            start = end + 1;
        }
        return;
    }
    let separates = |c: char| separator.map_or(c.is_whitespace(), |s| c == char::from(s));
    let pads = |c: char| c == ' ' || (separator.is_none() && c.is_whitespace());
    let mut rest = Some(line.trim_end_matches(pads));
    while let Some(text) = rest {
        let text = text.trim_start_matches(pads);
        let (quoted, text) = text.strip_prefix('"').map_or(("".into(), text), unquote);
        let mut parts = text.splitn(2, separates);
        cells.push(quoted + parts.next().unwrap_or_default());
        rest = parts.next();
    }
}

/// As 1,234 is, and 0,234 and 1,23 are not.
fn may_be_thousands(cell: &str) -> bool {
    let digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = cell.trim_matches(|c: char| !c.is_alphanumeric() && c != ',');
    unsigned.split_once(',').is_some_and(|(high, low)| {
        let sizes = (1..=3).contains(&high.len()) && low.len() == 3;
        sizes && digits(high) && digits(low) && !high.starts_with('0') && !cell.contains('%')
    })
}

/// What a column holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Number,
    Text,
    Ignored,
}

/// A row and a column.
pub type Place = (usize, usize);

/// What a table holds besides its numbers.
#[derive(Default)]
pub struct Findings {
    /// Row by row.
    pub texts: Vec<String>,
    /// Whether some cell held a `word`, and whether some cell ended in %.
    pub words: bool,
    pub percentages: bool,
    /// The first cell that is no number. A wrong count of cells is in the column past the last.
    pub fault: Option<Place>,
    pub first_point: Option<Place>,
    pub first_comma: Option<Place>,
    /// Whether some comma cannot be one between thousands.
    pub decimal_comma: bool,
}

impl Findings {
    fn followed_by(mut self, later: Self) -> Self {
        self.texts.extend(later.texts);
        Self {
            texts: self.texts,
            words: self.words || later.words,
            percentages: self.percentages || later.percentages,
            fault: self.fault.or(later.fault),
            first_point: self.first_point.or(later.first_point),
            first_comma: self.first_comma.or(later.first_comma),
            decimal_comma: self.decimal_comma || later.decimal_comma,
        }
    }

    fn note_marks(&mut self, cell: &str, place: Place) {
        if self.first_point.is_none() && cell.bytes().any(|byte| byte == b'.') {
            self.first_point = Some(place);
        }
        if !self.decimal_comma && cell.bytes().any(|byte| byte == b',') {
            self.first_comma.get_or_insert(place);
            self.decimal_comma = !may_be_thousands(cell);
        }
    }

    /// Returns the column of a fault.
    pub fn read_row(
        &mut self,
        (row, cells): (usize, &[Cow<str>]),
        kinds: &[Kind],
        mut numbers: ArrayViewMut1<f64>,
        mut percent: ArrayViewMut1<bool>,
    ) -> std::result::Result<(), usize> {
        let surplus = cells.get(kinds.len()..).ok_or(kinds.len())?;
        if surplus.iter().any(|cell| !cell.trim().is_empty()) {
            return Err(kinds.len());
        }
        let (mut slots, mut buffer) = (numbers.iter_mut().zip(&mut percent), String::new());
        for (column, (kind, cell)) in kinds.iter().zip(cells).enumerate() {
            match kind {
                Kind::Number => {
                    let slot = slots.next().ok_or(column)?;
                    if let Some((value, in_percent)) = number(cell, &mut buffer) {
                        *slot.0 = Some(value).filter(|v| v.is_finite()).ok_or(column)?;
                        // Pages of flags that are never written cost nothing.
                        if in_percent {
                            (*slot.1, self.percentages) = (true, true);
                        }
                        self.note_marks(cell, (row, column));
                    } else {
                        (*slot.0, self.words) = (word(cell).ok_or(column)?, true);
                    }
                }
                Kind::Text => self.texts.push(cell.to_string()),
                Kind::Ignored => {}
            }
        }
        Ok(())
    }
}

/// Reads the plain numbers that start a line in one pass, which is twice as fast as splitting it.
/// Returns how many bytes they take.
fn read_plain(mut line: &[u8], separator: u8, numbers: &mut ArrayViewMut1<f64>) -> Option<usize> {
    let (count, whole) = (numbers.len(), line.len());
    for (column, slot) in numbers.iter_mut().enumerate() {
        while let [b' ', rest @ ..] = line {
            line = rest;
        }
        let (value, length): (f64, _) = fast_float2::parse_partial(line).ok()?;
        *slot = Some(value).filter(|value| value.is_finite())?;
        line = &line[length..];
        if column + 1 < count {
            line = line.strip_prefix(&[separator])?;
        }
    }
    Some(whole - line.len())
}

/// Fills `numbers` and `percent`, which starts as false, as (columns of numbers, rows).
pub fn parse(
    text: &str,
    rows: &[Row],
    separator: Option<u8>,
    kinds: &[Kind],
    mut numbers: ArrayViewMut2<f64>,
    mut percent: ArrayViewMut2<bool>,
    control: &Control,
) -> Result<Findings> {
    let (leading, trailing) = kinds.split_at(numbers.nrows().min(kinds.len()));
    let numbers_lead = leading.iter().all(|&kind| kind == Kind::Number);
    let between = separator.unwrap_or(b' ');
    let numbers = numbers.axis_chunks_iter_mut(Axis(1), ROWS_PER_TASK);
    let percent = percent.axis_chunks_iter_mut(Axis(1), ROWS_PER_TASK);
    let tasks = numbers.into_par_iter().zip(percent).enumerate();
    let parts = tasks.map(|(task, (mut numbers, mut percent))| {
        control.check()?;
        let (mut findings, mut cells, mut pointed) = (Findings::default(), Vec::new(), Vec::new());
        let rows = rows.iter().enumerate().skip(task * ROWS_PER_TASK);
        let outputs = numbers.columns_mut().into_iter().zip(percent.columns_mut());
        for ((index, row), (mut numbers, percent)) in rows.zip(outputs) {
            let line = &text[row.span.clone()];
            // Such a line has nothing new to tell, once the decimal mark is known.
            let taken = if !numbers_lead {
                None
            } else if findings.first_point.is_some() {
                read_plain(line.as_bytes(), between, &mut numbers)
            } else if findings.decimal_comma && between != b',' && !line.contains('.') {
                pointed.clear();
                pointed.extend(line.bytes().map(|b| if b == b',' { b'.' } else { b }));
                read_plain(&pointed, between, &mut numbers)
            } else {
                None
            };
            let rest = taken.and_then(|taken| line.get(taken..));
            if rest == Some("") && trailing.is_empty() {
                continue;
            }
            let (line, left) = match rest.and_then(|rest| rest.strip_prefix(char::from(between))) {
                Some(rest) => (rest, trailing),
                None => (line, kinds),
            };
            cells.clear();
            split(line, separator, &mut cells);
            if let Err(column) = findings.read_row((index, &cells), left, numbers, percent) {
                findings.fault = Some((index, kinds.len() - left.len() + column));
                break;
            }
        }
        Ok(findings)
    });
    parts.try_reduce(Findings::default, |a, b| Ok(a.followed_by(b)))
}
