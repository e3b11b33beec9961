//! A sparse matrix by rows.

use crate::Result;
use crate::error::require;
use std::ops::Range;

#[derive(Clone, Debug)]
pub struct Sparse {
    /// Where each row's entries start, and then their count.
    pub starts: Vec<usize>,
    pub columns: Vec<usize>,
    pub values: Vec<f64>,
    /// No column lies beyond it.
    pub width: usize,
}

impl Sparse {
    pub fn new(starts: Vec<usize>, columns: Vec<usize>, values: Vec<f64>) -> Result<Self> {
        require(
            starts.first() == Some(&0)
                && starts.is_sorted()
                && starts.last() == Some(&values.len())
                && columns.len() == values.len(),
            "the arrays of a sparse matrix do not match",
        )?;
        Ok(Self {
            width: columns.iter().max().map_or(0, |c| c.saturating_add(1)),
            starts,
            columns,
            values,
        })
    }

    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn span(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let span = self.span(row);
        (self.columns[span.clone()].iter().copied()).zip(self.values[span].iter().copied())
    }

    /// The entries that are kept, by their row and their column.
    pub fn filtered(&self, keep: impl Fn(usize, usize) -> bool) -> Self {
        let mut builder = Builder::new(self.rows(), self.width);
        for row in 0..self.rows() {
            builder.add(self.row(row).filter(|&(column, _)| keep(row, column)), 1.0);
            builder.end_row();
        }
        builder.finish()
    }

    /// The product with `L` vectors at once.
    #[inline(always)]
    pub fn times<const L: usize>(&self, vectors: &[[f64; L]]) -> Vec<[f64; L]> {
        let mut product = vec![[0.0; L]; self.rows()];
        for (row, total) in product.iter_mut().enumerate() {
            // Several sums hide the latency of each other's additions.
            let mut sums = [[0.0; L]; 4];
            let (columns, last_columns) = self.columns[self.span(row)].as_chunks::<4>();
            let (weights, last_weights) = self.values[self.span(row)].as_chunks::<4>();
            for (columns, weights) in columns.iter().zip(weights) {
                for k in 0..4 {
                    for lane in 0..L {
                        sums[k][lane] += weights[k] * vectors[columns[k]][lane];
                    }
                }
            }
            for lane in 0..L {
                total[lane] = (sums[0][lane] + sums[1][lane]) + (sums[2][lane] + sums[3][lane]);
            }
            for (&column, weight) in last_columns.iter().zip(last_weights) {
                for lane in 0..L {
                    total[lane] += weight * vectors[column][lane];
                }
            }
        }
        product
    }
}

/// Builds a matrix row by row. A column comes once in a row, and stays even if its entry is
/// zero, so that the pattern does not depend on the numbers.
pub struct Builder {
    matrix: Sparse,
    /// One past the latest entry of each column.
    latest: Vec<usize>,
}

impl Builder {
    pub fn new(rows: usize, columns: usize) -> Self {
        let mut starts = Vec::with_capacity(rows + 1);
        starts.push(0);
        Self {
            matrix: Sparse {
                starts,
                columns: Vec::with_capacity(2 * rows),
                values: Vec::with_capacity(2 * rows),
                width: columns,
            },
            latest: vec![0; columns],
        }
    }

    pub fn add(&mut self, entries: impl Iterator<Item = (usize, f64)>, factor: f64) {
        let Self { matrix, latest } = self;
        let start = matrix.starts[matrix.rows()];
        for (column, value) in entries {
            if latest[column] > start {
                matrix.values[latest[column] - 1] += factor * value;
            } else {
                matrix.columns.push(column);
                matrix.values.push(factor * value);
                latest[column] = matrix.values.len();
            }
        }
    }

    pub fn end_row(&mut self) {
        self.matrix.starts.push(self.matrix.values.len());
    }

    pub fn finish(self) -> Sparse {
        self.matrix
    }
}
