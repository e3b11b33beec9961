//! Reads member files strictly: LHAPDF itself fills a short block with zeros.

use super::Knots;
use super::number::{leading_number, row_reader};
use crate::error::require;
use crate::{Control, Error, Result};
use rayon::prelude::*;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

const MAX_FILE_BYTES: u64 = 1 << 28;
const GLUON: i32 = 21;
const SEPARATOR: &[u8] = b"---";

/// Members that share their knots and ids. The values lie in the order (member, function, Q, x).
pub struct Table {
    pub knots: Knots,
    pub ids: Vec<i32>,
    pub members: Vec<usize>,
    pub values: Vec<f64>,
}

#[derive(Default)]
pub struct Members {
    /// The YAML text at the top of each file.
    pub headers: Vec<String>,
    pub tables: Vec<Table>,
}

pub struct Member {
    header: String,
    knots: Knots,
    ids: Vec<i32>,
    values: Vec<f64>,
}

impl Member {
    /// The number of its values.
    pub fn size(&self) -> usize {
        self.values.len()
    }
}

/// What is wrong with a file, which the caller names.
type Parsed<T> = std::result::Result<T, String>;

struct Lines<'a> {
    rest: &'a [u8],
    number: usize,
}

impl<'a> Lines<'a> {
    fn raw(&mut self) -> Option<&'a [u8]> {
        let end = memchr::memchr(b'\n', self.rest).map_or(self.rest.len(), |end| end + 1);
        let line;
        (line, self.rest) = self.rest.split_at(end);
        self.number += 1;
        (end > 0).then_some(line)
    }

    /// The next line that is neither blank nor a comment.
    fn content(&mut self) -> Option<&'a [u8]> {
        std::iter::from_fn(|| self.raw())
            .map(<[u8]>::trim_ascii)
            .find(|line| line.first().is_some_and(|&first| first != b'#'))
    }

    fn required(&mut self) -> Parsed<&'a [u8]> {
        self.content()
            .ok_or_else(|| "the file is cut off: it ends inside a block".to_owned())
    }

    fn fault(&self, what: impl std::fmt::Display) -> String {
        if self.rest.is_empty() {
            format!("the file is cut off or damaged at its last line: {what}")
        } else {
            format!("line {}: {what}", self.number)
        }
    }

    /// The numbers of the line just read.
    fn list(&self, mut line: &[u8]) -> Parsed<Vec<f64>> {
        let mut list = Vec::new();
        while !line.is_empty() {
            match leading_number(line) {
                Some((value, end)) if line.get(end).is_none_or(u8::is_ascii_whitespace) => {
                    list.push(value);
                    line = line[end..].trim_ascii_start();
                }
                _ => {
                    let word = line.iter().take_while(|c| !c.is_ascii_whitespace());
                    let word = line[..word.take(30).count()].escape_ascii();
                    return Err(self.fault(format!("'{word}' is not a finite number")));
                }
            }
        }
        Ok(list)
    }

    fn next_list(&mut self) -> Parsed<Vec<f64>> {
        let line = self.required()?;
        self.list(line)
    }
}

/// One subgrid, with its values in the order (column, Q, x).
struct Block {
    x: Vec<f64>,
    q: Vec<f64>,
    /// The id of each column.
    ids: Vec<i32>,
    values: Vec<f64>,
}

fn parse_ids(lines: &mut Lines) -> Parsed<Vec<i32>> {
    let found = lines.next_list()?;
    let mut ids: Vec<_> = found.iter().map(|&id| id as i32).collect();
    let whole = (found.iter().zip(&ids)).all(|(&a, &b)| a == f64::from(b));
    if !whole || ids.iter().collect::<HashSet<_>>().len() < ids.len() {
        return Err(lines.fault("the ids should be distinct whole numbers"));
    }
    if !ids.contains(&GLUON) {
        (ids.iter_mut().filter(|id| **id == 0)).for_each(|id| *id = GLUON);
    }
    Ok(ids)
}

fn parse_block(first_line: &[u8], lines: &mut Lines) -> Parsed<Block> {
    let x = lines.list(first_line)?;
    let q = lines.next_list()?;
    let ids = parse_ids(lines)?;
    let rows = x.len() * q.len();
    // A block that the file is too short for ends in an error, before its values are of any use.
    let size = rows.saturating_mul(ids.len());
    let mut values = vec![0.0; if size < lines.rest.len() { size } else { 0 }];
    let (read_row, mut row) = (row_reader(lines.rest), vec![0.0; ids.len()]);
    let places = (0..x.len()).flat_map(|first| (first..rows).step_by(x.len()));
    for (done, place) in places.enumerate() {
        if let Some(rest) = read_row(lines.rest, &mut row) {
            (lines.rest, lines.number) = (rest, lines.number + 1);
        } else {
            let line = lines.required()?;
            if line == SEPARATOR {
                return Err(lines.fault(format!("a block is cut off after {done} of {rows} rows")));
            }
            row = lines.list(line)?;
            if row.len() != ids.len() {
                return Err(lines.fault(format!("{} values for {} ids", row.len(), ids.len())));
            }
        }
        for (column, &value) in row.iter().enumerate() {
            if let Some(slot) = values.get_mut(column * rows + place) {
                *slot = value;
            }
        }
    }
    if lines.required()? != SEPARATOR {
        return Err(lines.fault(format!("'---' should follow the block's {rows} rows")));
    }
    Ok(Block { x, q, ids, values })
}

fn parse_member(text: &[u8], order: &[i32]) -> Parsed<Member> {
    let mut lines = Lines {
        rest: text,
        number: 0,
    };
    let mut header = String::new();
    loop {
        let line = lines.raw().ok_or("the file is cut off in its header")?;
        if line.trim_ascii() == SEPARATOR {
            break;
        }
        header += &String::from_utf8_lossy(line);
    }
    let mut blocks = Vec::new();
    while let Some(line) = lines.content() {
        blocks.push(parse_block(line, &mut lines)?);
    }
    let first = blocks
        .first()
        .ok_or("the file is cut off after its header")?;
    if blocks.iter().any(|block| block.x != first.x) {
        return Err("its subgrids differ in their x knots, which LHAPDF 6.5 refuses too".into());
    }
    let q = blocks.iter().flat_map(|block| &block.q).copied().collect();
    let knots = Knots::new(first.x.clone(), q).map_err(|error| error.to_string())?;
    // Beside a column 21, LHAPDF never reads a column 0.
    let mut ids: Vec<_> = first.ids.iter().copied().filter(|&id| id != 0).collect();
    ids.sort_by_key(|id| (order.iter().position(|other| other == id), *id));
    let width = first.ids.len();
    let mut values = Vec::with_capacity(blocks.iter().map(|block| block.values.len()).sum());
    for id in &ids {
        for block in &blocks {
            let column = block.ids.iter().position(|other| other == id);
            let column = column.filter(|_| block.ids.len() == width);
            let column = column.ok_or("its subgrids differ in their ids")?;
            let rows = block.x.len() * block.q.len();
            values.extend_from_slice(&block.values[column * rows..][..rows]);
        }
    }
    Ok(Member {
        header,
        knots,
        ids,
        values,
    })
}

pub fn read_member(path: &Path, order: &[i32]) -> Result<Member> {
    let member = read_text(path).and_then(|text| parse_member(&text, order));
    member.map_err(|why| Error::Format(format!("{}: {why}", path.display())))
}

fn read_text(path: &Path) -> Parsed<Vec<u8>> {
    let file = path.metadata().map_err(|error| error.to_string())?;
    if !file.is_file() || file.len() > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 20;
        return Err(format!("not an ordinary file of at most {limit} MB"));
    }
    std::fs::read(path).map_err(|error| error.to_string())
}

/// The members in these files. The functions that `order` lists come in that order.
///
/// The values of those like the `first`, as nearly always all are, go to the start of `room`.
pub fn read_members(
    paths: &[PathBuf],
    order: &[i32],
    first: &Member,
    room: &mut [f64],
    control: &Control,
) -> Result<Members> {
    let size = first.size();
    require(
        size > 0 && size.checked_mul(paths.len()) == Some(room.len()),
        "the room does not match the members",
    )?;
    let read = |(path, place): (&PathBuf, &mut [f64])| {
        control.check()?;
        let mut member = read_member(path, order)?;
        if member.knots == first.knots && member.ids == first.ids {
            place.copy_from_slice(&std::mem::take(&mut member.values));
        }
        Ok(member)
    };
    let found = paths.par_iter().zip(room.par_chunks_mut(size)).map(read);
    let mut members = Members::default();
    for (number, member) in found.collect::<Vec<Result<_>>>().into_iter().enumerate() {
        let (member, tables) = (member?, &mut members.tables);
        let alike = |table: &Table| table.knots == member.knots && table.ids == member.ids;
        let index = tables.iter().position(alike).unwrap_or(tables.len());
        if index == tables.len() {
            tables.push(Table {
                knots: member.knots,
                ids: member.ids,
                members: Vec::new(),
                values: Vec::new(),
            });
        }
        let table = &mut tables[index];
        if index == 0 && table.members.len() < number {
            room.copy_within(
                number * size..(number + 1) * size,
                table.members.len() * size,
            );
        }
        table.values.extend(member.values);
        table.members.push(number);
        members.headers.push(member.header);
    }
    Ok(members)
}
