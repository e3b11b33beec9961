//! Numbers as people write them, and tables of them.

use crate::{Control, Result};
use ndarray::parallel::prelude::*;
use ndarray::{ArrayViewMut1, ArrayViewMut2, Axis};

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

pub enum Row<'a> {
    Line(&'a str),
    /// For a line with quotes, or cells that never were a line.
    Cells(Vec<&'a str>),
}

/// A row and a column.
pub type Place = (usize, usize);

/// What a table holds besides its numbers.
#[derive(Default)]
pub struct Findings {
    /// Row by row.
    pub texts: Vec<String>,
    /// The first cell that is no finite number. A wrong count of cells is in the column past the last.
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
    fn read_row(
        &mut self,
        (row, cells): (usize, &[&str]),
        kinds: &[Kind],
        mut numbers: ArrayViewMut1<f64>,
        mut percent: ArrayViewMut1<bool>,
    ) -> std::result::Result<(), usize> {
        let surplus = cells.get(kinds.len()..).ok_or(kinds.len())?;
        if surplus.iter().any(|cell| !cell.trim().is_empty()) {
            return Err(kinds.len());
        }
        let (mut slots, mut buffer) = (numbers.iter_mut().zip(&mut percent), String::new());
        for (column, (kind, &cell)) in kinds.iter().zip(cells).enumerate() {
            match kind {
                Kind::Number => {
                    let found = number(cell, &mut buffer).filter(|n| n.0.is_finite());
                    let ((value, in_percent), slot) = found.zip(slots.next()).ok_or(column)?;
                    (*slot.0, *slot.1) = (value, in_percent);
                    self.note_marks(cell, (row, column));
                }
                Kind::Text => self.texts.push(cell.to_owned()),
                Kind::Ignored => {}
            }
        }
        Ok(())
    }
}

fn split<'a>(line: &'a str, separator: Option<u8>, cells: &mut Vec<&'a str>) {
    let Some(separator) = separator.filter(u8::is_ascii) else {
        return cells.extend(line.split_whitespace());
    };
    let mut start = 0;
    for end in memchr::memchr_iter(separator, line.as_bytes()).chain([line.len()]) {
        cells.push(&line[start..end]);
        start = end + 1;
    }
}

/// Fills `numbers` and `percent`, as (columns of numbers, rows). With no `separator`, spaces separate.
pub fn parse(
    rows: &[Row],
    separator: Option<u8>,
    kinds: &[Kind],
    mut numbers: ArrayViewMut2<f64>,
    mut percent: ArrayViewMut2<bool>,
    control: &Control,
) -> Result<Findings> {
    let numbers = numbers.axis_chunks_iter_mut(Axis(1), ROWS_PER_TASK);
    let percent = percent.axis_chunks_iter_mut(Axis(1), ROWS_PER_TASK);
    let tasks = numbers.into_par_iter().zip(percent).enumerate();
    let parts = tasks.map(|(task, (mut numbers, mut percent))| {
        control.check()?;
        let (mut findings, mut cells) = (Findings::default(), Vec::new());
        let rows = rows.iter().enumerate().skip(task * ROWS_PER_TASK);
        let outputs = numbers.columns_mut().into_iter().zip(percent.columns_mut());
        for ((index, row), (numbers, percent)) in rows.zip(outputs) {
            cells.clear();
            match row {
                Row::Line(line) => split(line, separator, &mut cells),
                Row::Cells(given) => cells.extend(given),
            }
            if let Err(column) = findings.read_row((index, &cells), kinds, numbers, percent) {
                findings.fault = Some((index, column));
                break;
            }
        }
        Ok(findings)
    });
    parts.try_reduce(Findings::default, |a, b| Ok(a.followed_by(b)))
}
