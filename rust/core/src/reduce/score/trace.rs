//! pycompressor's term for correlations: one number, from five x values of each flavour.

use super::estimators::Rows;
use crate::reduce::standard::Point;
use crate::{Error, Result};
use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Scale, Side};

/// `weight * (tr(C_members C_prior^-1) / n - 1)^2`, with C the correlations of `n` probes.
pub struct Trace {
    /// Where the probes are among the score's points.
    pub probes: Vec<usize>,
    inverse: Mat<f64>,
    pub weight: f64,
}

/// The probes' values less their mean, (members, probes), in columns of length one, and the
/// lengths that they had.
fn unit_columns(probes: &[usize], rows: &Rows, members: &[usize]) -> (Mat<f64>, Vec<f64>) {
    let mut values = Mat::from_fn(members.len(), probes.len(), |i, j| {
        f64::from(rows.row(members[i])[probes[j]])
    });
    let lengths = (0..probes.len()).map(|j| {
        let column = values.col_as_slice_mut(j);
        let mean = column.iter().sum::<f64>() / column.len() as f64;
        let squares: f64 = column.iter().map(|v| (v - mean).powi(2)).sum();
        let length = squares.sqrt().max(1e-6);
        column.iter_mut().for_each(|v| *v = (*v - mean) / length);
        length
    });
    let lengths = lengths.collect();
    (values, lengths)
}

impl Trace {
    pub fn new(prior: &Rows, points: &[Point], flavours: usize, columns: usize) -> Result<Self> {
        let singular = || {
            Error::Argument(
                "objective 'erf' needs an invertible correlation matrix at five x values of each \
                 flavour, and these samples have none. The default objective needs no inverse."
                    .into(),
            )
        };
        let xs = columns / flavours;
        let places = [xs / 5, 2 * xs / 5, 3 * xs / 5, 4 * xs / 5, flavours - 1];
        let probes = (0..flavours).flat_map(|flavour| places.map(|x| flavour * xs + x));
        let probes: Option<Vec<_>> = probes
            .map(|column| points.iter().position(|point| point.column == column))
            .collect();
        let probes = (probes.filter(|found| flavours <= xs && found.len() < prior.count()))
            .ok_or_else(singular)?;
        let everyone: Vec<_> = (0..prior.count()).collect();
        let (unit, _) = unit_columns(&probes, prior, &everyone);
        let factor = (unit.transpose() * &unit).llt(Side::Lower);
        let inverse = factor.map_err(|_| singular())?.inverse();
        // Beyond this the rounding of single precision would decide the term.
        if inverse.norm_max() > 1e11 {
            return Err(singular());
        }
        Ok(Self {
            probes,
            inverse,
            weight: 1.0,
        })
    }

    fn error(&self, unit: &Mat<f64>, solved: &Mat<f64>) -> f64 {
        let columns = unit.col_iter().zip(solved.col_iter());
        columns.map(|(a, b)| a.transpose() * b).sum::<f64>() / self.probes.len() as f64 - 1.0
    }

    pub fn term(&self, rows: &Rows, members: &[usize]) -> f64 {
        let (unit, _) = unit_columns(&self.probes, rows, members);
        self.weight * self.error(&unit, &(&unit * &self.inverse)).powi(2)
    }

    /// The term for all `rows`, which hold the probes alone. Its gradient replaces `slopes`.
    pub fn smooth(&self, rows: &Rows, slopes: &mut Rows) -> f64 {
        let members: Vec<_> = (0..rows.count()).collect();
        let columns: Vec<_> = (0..self.probes.len()).collect();
        let (unit, lengths) = unit_columns(&columns, rows, &members);
        let solved = &unit * &self.inverse;
        let error = self.error(&unit, &solved);
        let factor = 4.0 * self.weight * error / self.probes.len() as f64;
        for j in columns {
            let along = unit.col(j).transpose() * solved.col(j);
            let slope = (solved.col(j) - unit.col(j) * Scale(along)) * Scale(factor / lengths[j]);
            for (member, &slope) in slope.iter().enumerate() {
                slopes.row_mut(member)[j] = slope as f32;
            }
        }
        self.weight * error * error
    }

    /// Each row's first-order pull on the term's square root, in a set of `size`.
    pub fn pulls(&self, rows: &Rows, size: usize) -> Mat<f32> {
        let z = Mat::from_fn(rows.count(), self.probes.len(), |i, j| {
            f64::from(rows.row(i)[self.probes[j]])
        });
        let beyond_diagonal = &z * &self.inverse - &z;
        let scale = self.weight.sqrt() * size as f64 / ((size - 1) * self.probes.len()) as f64;
        Mat::from_fn(rows.count(), 1, |i, _| {
            (scale * (z.row(i) * beyond_diagonal.row(i).transpose())) as f32
        })
    }
}
