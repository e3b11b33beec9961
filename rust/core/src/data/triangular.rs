//! The Cholesky factor of a dense covariance and its inverse, in panels that Ctrl-C can come between.

use crate::blocked::add_blocks;
use crate::{Control, Error, Result};
use faer::linalg::solvers::LltError;
use faer::{Mat, MatRef, Side};
use rayon::prelude::*;

const PANEL: usize = 256;
/// A point whose variance the earlier ones explain to this fraction makes a matrix singular.
const SINGULAR_FRACTION: f64 = 1e-13;

/// The Cholesky factor of the covariance of `points`.
pub fn cholesky(mut matrix: Mat<f64>, points: &[usize], control: &Control) -> Result<Mat<f64>> {
    let singular = |index: usize| Error::Singular {
        point: points[index],
    };
    let variances = matrix.diagonal().column_vector().to_owned();
    for first in (0..points.len()).step_by(PANEL) {
        let width = PANEL.min(points.len() - first);
        let (_, _, _, rest) = matrix.split_at_mut(first, first);
        let (mut corner, _, mut below, trailing) = rest.split_at_mut(width, width);
        let factor = corner
            .llt(Side::Lower)
            .map_err(|LltError::NonPositivePivot { index }| singular(first + index))?;
        corner.copy_from(factor.L());
        let lost = |&i: &usize| corner[(i, i)].powi(2) < SINGULAR_FRACTION * variances[first + i];
        if let Some(index) = (0..width).find(lost) {
            return Err(singular(first + index));
        }
        corner.solve_lower_triangular_in_place(below.as_mut().transpose_mut());
        let negated = -&below;
        let factors = [negated.as_ref(), below.as_ref().transpose()];
        add_blocks(trailing, factors, true, control)?;
        matrix.submatrix_mut(0, first, first, width).fill(0.0);
    }
    Ok(matrix)
}

pub fn invert(lower: MatRef<f64>, control: &Control) -> Result<Mat<f64>> {
    let size = lower.nrows();
    let mut inverse = Mat::identity(size, size);
    let mut panels = Vec::new();
    let mut rest = inverse.as_mut();
    for first in (0..size).step_by(PANEL / 2) {
        let panel;
        (panel, rest) = rest.split_at_col_mut((PANEL / 2).min(size - first));
        panels.push((first, panel.subrows_mut(first, size - first)));
    }
    panels
        .into_iter()
        .par_bridge()
        .try_for_each(|(first, panel)| {
            let (_, _, _, trailing) = lower.split_at(first, first);
            control
                .check()
                .map(|()| trailing.solve_lower_triangular_in_place(panel))
        })?;
    Ok(inverse)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matrix(size: usize) -> Mat<f64> {
        Mat::from_fn(size, size, |i, j| 0.99_f64.powi(i.abs_diff(j) as i32))
    }

    #[test]
    fn several_panels_give_the_factor_and_its_inverse() {
        let (size, control) = (2 * PANEL + 37, Control::default());
        let lower = cholesky(matrix(size), &Vec::from_iter(0..size), &control).unwrap();
        assert!((&lower * lower.transpose() - matrix(size)).norm_max() < 1e-12);
        let inverse = invert(lower.as_ref(), &control).unwrap();
        assert!((inverse * &lower - Mat::<f64>::identity(size, size)).norm_max() < 1e-11);
    }

    #[test]
    fn a_repeated_point_is_named_in_a_later_panel() {
        let source = |i| if i == PANEL + 5 { 3 } else { i };
        let whole = matrix(2 * PANEL);
        let repeated = Mat::from_fn(2 * PANEL, 2 * PANEL, |i, j| whole[(source(i), source(j))]);
        let found = cholesky(repeated, &Vec::from_iter(0..2 * PANEL), &Control::default());
        assert!(matches!(found, Err(Error::Singular { point }) if point == PANEL + 5));
    }
}
