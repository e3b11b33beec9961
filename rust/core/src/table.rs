//! The quick reading of a table that holds nothing unusual.

use crate::{Control, Result};
use ndarray::parallel::prelude::*;
use ndarray::{ArrayViewMut2, Axis};

const ROWS_PER_TASK: usize = 256;

/// What a column holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Number,
    Text,
    Ignored,
}

fn parse_row<'a>(
    mut cells: impl Iterator<Item = &'a str>,
    kinds: &[Kind],
    mut numbers: impl Iterator<Item = &'a mut f64>,
    texts: &mut Vec<String>,
) -> Option<()> {
    for kind in kinds {
        let cell = cells.next()?;
        match kind {
            Kind::Number => {
                *numbers.next()? = cell
                    .trim_ascii()
                    .parse()
                    .ok()
                    .filter(|n: &f64| n.is_finite())?
            }
            Kind::Text => texts.push(cell.to_owned()),
            Kind::Ignored => {}
        }
    }
    cells.next().is_none().then_some(())
}

/// Fills `numbers[column, row]`, and returns the cells of text row by row. With no `separator`,
/// spaces separate. It returns nothing if any row has a quote, a wrong count or a cell that is no
/// plain number: the careful reader then takes over, and explains.
pub fn parse(
    rows: &[&str],
    separator: Option<char>,
    kinds: &[Kind],
    mut numbers: ArrayViewMut2<f64>,
    control: &Control,
) -> Result<Option<Vec<String>>> {
    let tasks = numbers
        .axis_chunks_iter_mut(Axis(1), ROWS_PER_TASK)
        .into_par_iter();
    let texts: Option<Vec<Vec<String>>> = tasks
        .enumerate()
        .map(|(task, mut numbers)| {
            control.check().ok()?;
            let mut texts = Vec::new();
            for (row, numbers) in rows
                .get(task * ROWS_PER_TASK..)?
                .iter()
                .zip(numbers.columns_mut())
            {
                match separator {
                    _ if row.contains('"') => None,
                    Some(mark) => {
                        parse_row(row.split([mark]), kinds, numbers.into_iter(), &mut texts)
                    }
                    None => parse_row(
                        row.split_whitespace(),
                        kinds,
                        numbers.into_iter(),
                        &mut texts,
                    ),
                }?;
            }
            Some(texts)
        })
        .collect();
    control.check()?;
    Ok(texts.map(|texts| texts.concat()))
}
