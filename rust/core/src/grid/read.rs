//! Reads member files strictly: LHAPDF itself fills a short block with zeros.

use super::Knots;
use crate::{Control, Error, Result};
use rayon::prelude::*;
use std::path::{Path, PathBuf};

const MAX_FILE_BYTES: u64 = 1 << 28;
/// Members are parsed this many at a time, so that little is held twice.
const BATCH: usize = 32;
const SEPARATOR: &[u8] = b"---";

/// Members that share their knots. The values lie in the order (member, function, Q, x).
pub struct Table {
    pub knots: Knots,
    pub members: Vec<usize>,
    pub values: Vec<f64>,
}

pub struct Members {
    /// The YAML text at the top of each file.
    pub headers: Vec<String>,
    pub tables: Vec<Table>,
}

struct Member {
    header: String,
    knots: Knots,
    values: Vec<f64>,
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

    /// Appends the numbers of the line just read, and counts them.
    fn numbers(&self, mut line: &[u8], into: &mut Vec<f64>) -> Parsed<usize> {
        let before = into.len();
        while !line.is_empty() {
            match fast_float2::parse_partial::<f64, _>(line) {
                Ok((value, end))
                    if value.is_finite() && line.get(end).is_none_or(u8::is_ascii_whitespace) =>
                {
                    into.push(value);
                    line = line[end..].trim_ascii_start();
                }
                _ => {
                    let word = line.iter().take_while(|c| !c.is_ascii_whitespace());
                    let word = line[..word.take(30).count()].escape_ascii();
                    return Err(self.fault(format!("'{word}' is not a finite number")));
                }
            }
        }
        Ok(into.len() - before)
    }

    fn list(&self, line: &[u8]) -> Parsed<Vec<f64>> {
        let mut list = Vec::new();
        self.numbers(line, &mut list)?;
        Ok(list)
    }

    fn next_list(&mut self) -> Parsed<Vec<f64>> {
        let line = self.required()?;
        self.list(line)
    }
}

/// One subgrid, with its values as the file has them: (x, Q, column).
struct Block {
    x: Vec<f64>,
    q: Vec<f64>,
    /// The column of each function.
    columns: Vec<usize>,
    values: Vec<f64>,
}

fn parse_block(first_line: &[u8], lines: &mut Lines, ids: &[i32]) -> Parsed<Block> {
    let x = lines.list(first_line)?;
    let q = lines.next_list()?;
    let found = lines.next_list()?;
    let column = |&id: &i32| {
        let is_gluon = |other: f64| id == 21 && other == 0.0;
        (found.iter()).position(|&other| other == f64::from(id) || is_gluon(other))
    };
    let columns: Option<Vec<_>> = (found.len() == ids.len())
        .then(|| ids.iter().map(column).collect())
        .flatten();
    let columns = columns
        .ok_or_else(|| lines.fault(format!("the ids are not the set's Flavors, {ids:?}")))?;
    let rows = x.len() * q.len();
    let mut values = Vec::with_capacity(rows.saturating_mul(ids.len()).min(lines.rest.len() / 2));
    for row in 0..rows {
        let line = lines.required()?;
        if line == SEPARATOR {
            return Err(lines.fault(format!("a block is cut off after {row} of {rows} rows")));
        }
        let count = lines.numbers(line, &mut values)?;
        if count != ids.len() {
            return Err(lines.fault(format!("{count} values for {} ids", ids.len())));
        }
    }
    if lines.required()? != SEPARATOR {
        return Err(lines.fault(format!("'---' should follow the block's {rows} rows")));
    }
    Ok(Block {
        x,
        q,
        columns,
        values,
    })
}

fn parse_member(text: &[u8], ids: &[i32]) -> Parsed<Member> {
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
        blocks.push(parse_block(line, &mut lines, ids)?);
    }
    let first = blocks
        .first()
        .ok_or("the file is cut off after its header")?;
    if blocks.iter().any(|block| block.x != first.x) {
        return Err("its subgrids differ in their x knots, which LHAPDF 6.5 refuses too".into());
    }
    let q = blocks.iter().flat_map(|block| &block.q).copied().collect();
    let knots = Knots::new(first.x.clone(), q).map_err(|error| error.to_string())?;
    let mut values = Vec::with_capacity(ids.len() * knots.count());
    for function in 0..ids.len() {
        for block in &blocks {
            for q in 0..block.q.len() {
                let at_each_x = block.values.chunks_exact(block.q.len() * ids.len());
                let place = q * ids.len() + block.columns[function];
                values.extend(at_each_x.map(|rows| rows[place]));
            }
        }
    }
    Ok(Member {
        header,
        knots,
        values,
    })
}

fn read_member(path: &Path, ids: &[i32]) -> Parsed<Member> {
    let file = path.metadata().map_err(|error| error.to_string())?;
    if !file.is_file() || file.len() > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 20;
        return Err(format!("not an ordinary file of at most {limit} MB"));
    }
    let text = std::fs::read(path).map_err(|error| error.to_string())?;
    parse_member(&text, ids)
}

/// The members in these files, with their functions in the order of `ids`, which are distinct.
pub fn read_members(paths: &[PathBuf], ids: &[i32], control: &Control) -> Result<Members> {
    let mut headers = Vec::new();
    let mut tables: Vec<Table> = Vec::new();
    for batch in paths.chunks(BATCH) {
        let read = |path: &PathBuf| {
            control.check()?;
            read_member(path, ids)
                .map_err(|why| Error::Format(format!("{}: {why}", path.display())))
        };
        for member in batch.par_iter().map(read).collect::<Vec<_>>() {
            let member = member?;
            match tables.iter_mut().find(|table| table.knots == member.knots) {
                Some(table) => {
                    table.members.push(headers.len());
                    table.values.extend(member.values);
                }
                None => tables.push(Table {
                    knots: member.knots,
                    members: vec![headers.len()],
                    values: member.values,
                }),
            }
            headers.push(member.header);
        }
    }
    Ok(Members { headers, tables })
}
